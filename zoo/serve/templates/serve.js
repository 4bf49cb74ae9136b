// Sends the form as soon as it has a file, and keeps the answers up to date.
"use strict";
document.documentElement.classList.add("scripted");
const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const form = one("#ask"), { key, files: picker } = form.elements;
const SILENT = "The page's server does not answer.", POLL_MS = 300, PATIENCE = 3;
let request = null, timer = null, misses = 0;
// What the visitor last chose, until the server has it. Describe sends it again.
let unsent = null;
// The word whose attention every card shows, and which of its repeats.
let chosen = { word: "", repeat: 0 };

function stop() {
  request?.abort();
  clearTimeout(timer);
}

function notice(message, className = "notice warning") {
  return Object.assign(document.createElement("p"), { className, textContent: message, role: "alert" });
}

function tell(message, className) {
  one("#state").replaceChildren(notice(message, className));
}

// Says something and leaves the answers as they are, or with no message takes it back.
function remark(message) {
  one("#remark").replaceChildren(...(message ? [notice(message)] : []));
  if (message) one("#remark").scrollIntoView({ block: "nearest" });
}

function load(method, address, body, failed) {
  stop();
  const sent = (request = new XMLHttpRequest());
  sent.open(method, address);
  sent.upload.onprogress = ({ loaded, total }) => Object.assign(one("progress") ?? {}, { max: total, value: loaded });
  sent.onerror = failed;
  sent.onload = () => {
    const page = new DOMParser().parseFromString(sent.response, "text/html");
    if (one("#state", page)) show(page);
    else if (sent.status < 500) tell(page.body.textContent);
    else failed();
  };
  sent.send(body);
}

// Answers that are already here stay, and so does Cancel, which may have the focus.
function show(page) {
  const state = one("#state", page), [cancel, next] = [one("#state form"), one("form", state)];
  key.value = one("[name=key]", page).value;
  if (key.value) unsent = null;
  if (misses) remark("");
  misses = 0;
  history.replaceState(null, "", key.value ? `/answers/${key.value}` : "/");
  if (cancel && cancel.action === next?.action && state.childElementCount === one("#state").childElementCount) {
    for (const part of [".working p", "progress"]) one(part).replaceWith(one(part, state));
  } else {
    one("#state").replaceWith(state);
  }
  const had = one("#answers").childElementCount;
  one("#answers").append(...all(".zoo-answer", page).slice(had));
  // A report's own buttons are at its foot.
  if (!had) one("iframe")?.scrollIntoView({ block: "nearest" });
  one("#rest").replaceWith(one("#rest", page));
  showWord();
  poll();
}

function missed() {
  if (++misses === PATIENCE) remark(`${SILENT} Still trying. If it was stopped, start it again.`);
  poll();
}

function poll() {
  if (!one("#state[data-working]")) return;
  timer = setTimeout(() => load("GET", `/answers/${key.value}`, null, missed), POLL_MS * Math.min(misses + 1, 10));
}

// Removing a frame does not ask its page, which objects if it could not store its corrections.
function mayLeaveReports() {
  const objects = (frame) => frame.contentDocument && !frame.contentWindow.dispatchEvent(new Event("beforeunload", { cancelable: true }));
  return !all("iframe").some(objects) || confirm("The report has corrections that are not saved. Leave it?");
}

// With no files and no example, the server takes those of the answers on show.
function describe(files, example) {
  picker.value = "";
  if (!mayLeaveReports()) return;
  if ((files.length || example) && key.value) {
    navigator.sendBeacon(`/answers/${key.value}/delete`);
    key.value = "";
    history.replaceState(null, "", "/");
  }
  unsent = files.length || example ? [files, example] : null;
  const body = new FormData(form, example), sending = one("#sending").content.cloneNode(true);
  body.delete("files");
  for (const file of files) body.append("files", file);
  one("h2", sending).textContent = example?.textContent ?? files.map((file) => file.name).join(" and ");
  one("button", sending).onclick = () => {
    stop();
    tell("Cancelled.", "notice");
  };
  chosen = { word: "", repeat: 0 };
  for (const part of ["#remark", "#answers", "#rest"]) one(part).replaceChildren();
  one("#state").replaceChildren(sending);
  one("#state").scrollIntoView({ block: "nearest" });
  load("POST", form.action, body, async () => {
    // A file that cannot be read fails just as a dead server does.
    const reads = await Promise.allSettled(files.map((file) => file.slice(0, 1).arrayBuffer()));
    const lost = files.find((_, place) => reads[place].status === "rejected");
    tell(lost ? `${lost.name} could not be read. If it was moved or changed, choose it again.`
      : `${SILENT} If it was stopped, start it again. Then press Describe.`);
  });
}

// Cards side by side show the same word's attention, or else their boxes.
function showWord() {
  for (const card of all(".zoo-answer:has(.word)")) {
    const match = namesakes(card, chosen.word)[chosen.repeat];
    (match ?? one("input", card)).checked = true;
    const textContent = `This model did not say “${chosen.word}”${namesakes(card, chosen.word).length ? " that often" : ""}.`;
    if (one(".unsaid", card).textContent !== textContent) one(".unsaid", card).textContent = textContent;
    one(".unsaid", card).hidden = Boolean(match);
  }
}

function namesakes(card, word) {
  return all("input", card).filter(({ value }) => value === word);
}

function takeDrops(page) {
  for (const type of ["dragover", "dragleave", "drop"]) {
    page.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      document.body.classList.toggle("dragging", type === "dragover");
      event.preventDefault();
      event.stopPropagation();
      if (type !== "drop") return;
      const folder = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).find((entry) => entry?.isDirectory);
      if (folder) remark(`${folder.name} is a folder. Drop one file from it. For a folder of frames, use the command zoo report.`);
      else describe([...event.dataTransfer.files]);
    }, true);
  }
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target !== form) load("POST", event.target.action, null, missed);
  else if (event.submitter?.name) describe([], event.submitter);
  // Describe must not cut off a file that is still on its way.
  else if (!one("#state .working > button")) describe(...(unsent ?? [[]]));
});
one("#answers").onchange = ({ target }) => {
  chosen = { word: target.value, repeat: namesakes(target.closest(".zoo-answer"), target.value).indexOf(target) };
  showWord();
};
picker.onchange = () => picker.files.length && describe([...picker.files]);
takeDrops(document);
// A report is a document of its own, and a file dropped on it is meant for this page too.
one("#answers").addEventListener("load", ({ target }) => target.contentDocument && takeDrops(target.contentDocument), true);
for (const frame of all("iframe")) if (frame.contentDocument) takeDrops(frame.contentDocument);
poll();
