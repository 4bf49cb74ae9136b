// Sends the form as soon as it has a file, and keeps the answers up to date.
"use strict";
document.documentElement.classList.add("scripted");
const one = (selector, within = document) => within.querySelector(selector);
const form = one("#ask"), { key, files: picker } = form.elements;
let request = null, timer = null;

function stop() {
  request?.abort();
  clearTimeout(timer);
}

function tell(message, className = "notice warning") {
  const line = Object.assign(document.createElement("p"), { className, textContent: message, role: "alert" });
  one("#state").replaceChildren(line);
}

function load(method, address, body) {
  stop();
  const sent = (request = new XMLHttpRequest());
  sent.open(method, address);
  sent.responseType = "document";
  sent.upload.onprogress = ({ loaded, total }) => Object.assign(one("progress") ?? {}, { max: total, value: loaded });
  sent.onerror = () => tell("The page's server does not answer. Start it again, and reload this page.");
  sent.onload = () => (sent.response && one("#state", sent.response) ? show(sent.response) : sent.onerror());
  sent.send(body);
}

// Answers that are already here stay, with the word that the visitor chose, and so does Cancel.
function show(page) {
  const state = one("#state", page), [cancel, next] = [one("#state form"), one("form", state)];
  key.value = one("[name=key]", page).value;
  history.replaceState(null, "", key.value ? `/answers/${key.value}` : "/");
  if (cancel && cancel.action === next?.action && state.childElementCount === one("#state").childElementCount) {
    for (const part of [".working p", "progress"]) one(part).replaceWith(one(part, state));
  } else {
    one("#state").replaceWith(state);
  }
  one("#answers").append(...[...one("#answers", page).children].slice(one("#answers").childElementCount));
  one("#rest").replaceWith(one("#rest", page));
  poll();
}

function poll() {
  if (one("#state[data-working]")) timer = setTimeout(() => load("GET", `/answers/${key.value}`), 300);
}

function describe(files, submitter) {
  const body = new FormData(form, submitter), sending = one("#sending").content.cloneNode(true);
  body.delete("files");
  for (const file of files) body.append("files", file);
  one("h2", sending).textContent = files.map((file) => file.name).join(" and ");
  one("button", sending).onclick = () => {
    stop();
    tell("Cancelled.", "notice");
  };
  // The old answer goes at once, and so does any work on it.
  if (key.value) navigator.sendBeacon(`/answers/${key.value}/cancel`);
  for (const part of ["#answers", "#rest"]) one(part).replaceChildren();
  one("#state").replaceChildren(sending);
  one("#state").scrollIntoView({ block: "nearest" });
  picker.value = "";
  load("POST", form.action, body);
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target !== form) load("POST", event.target.action);
  // Describe must not cut off a file that is still on its way.
  else if (event.submitter?.name || !one("#state .working > button")) describe([], event.submitter);
});
// A word chosen in one answer is chosen in all, so that their attention stands side by side.
one("#answers").onchange = ({ target }) => {
  const same = (card) => [...card.querySelectorAll("input")].filter(({ value }) => value === target.value);
  const place = same(target.closest(".zoo-answer")).indexOf(target);
  for (const card of one("#answers").children) same(card)[place]?.click();
};
picker.onchange = () => picker.files.length && describe([...picker.files]);
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop" && event.dataTransfer.files.length) describe([...event.dataTransfer.files]);
  });
}
poll();
