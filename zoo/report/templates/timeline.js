// Finding a moment: filters, jumps and the timeline's zoom.
"use strict";
document.documentElement.classList.add("scripted");
const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const plural = (count, thing) => `${count} ${thing}${count === 1 ? "" : "s"}`;

const segments = all(".segment"), chapters = all(".chapter");
const timeline = one("#timeline"), scroller = one(".scroller"), axis = one(".axis");
const first = Number(timeline.dataset.start), length = timeline.dataset.end - first;
let chosen = null, current = null, zoom = 1, wereOpen = [];

function mark(segment) {
  current?.classList.remove("current");
  current = segment;
  current?.classList.add("current");
}

function showTime(time) {
  one("#playhead").hidden = false;
  one("#playhead").style.setProperty("--at", Math.min(Math.max((time - first) / length, 0), 1));
}

function goTo(segment, focus = true) {
  segment.closest(".chapter").open = true;
  mark(segment);
  showTime(segment.dataset.start);
  follow(segment);
  segment.scrollIntoView();
  if (focus) segment.focus({ preventScroll: true });
}

const shown = (within = document) => all(".segment:not([hidden])", within);

function nearest(time) {
  const distance = ({ dataset }) => Math.max(dataset.start - time, time - dataset.end + 1e-6, 0);
  return shown().reduce((best, other) => (distance(other) < distance(best) ? other : best));
}

function filter(key) {
  if (key === chosen) return;
  if (!chosen) wereOpen = chapters.filter((chapter) => chapter.open);
  chosen = key;
  for (const segment of segments) {
    segment.hidden = Boolean(key) && !segment.dataset.keys.split(" ").includes(key);
  }
  for (const chapter of chapters) {
    const count = shown(chapter).length;
    chapter.hidden = Boolean(key) && !count;
    chapter.open = Boolean(key) || wereOpen.includes(chapter);
    one(".matches", chapter).textContent = key ? `${count} of ` : "";
  }
  for (const button of all("[aria-pressed]")) {
    button.ariaPressed = button.closest("[data-key]").dataset.key === key;
  }
  for (const lane of all('.lane[data-key^="a"]')) lane.hidden = lane.dataset.key !== key;
  timeline.classList.toggle("filtered", Boolean(key));
  one("#filter").hidden = !key;
  const name = key && one(`[data-name][data-key="${key}"]`).dataset.name;
  one("#filter .first").textContent = key ? `${name} · ${plural(shown().length, "segment")}` : "";
}

for (const button of all("[aria-pressed]")) {
  const key = button.closest("[data-key]").dataset.key;
  button.disabled = false;
  button.onclick = () => {
    filter(key === chosen ? null : key);
    if (!chosen) return;
    goTo(shown()[0], false);
    one('[data-move="1"]').focus({ preventScroll: true });
  };
}
for (const button of all("[data-move]")) {
  button.onclick = () => {
    // A playing video may have moved on to a segment that the filter hides.
    const move = Number(button.dataset.move), found = move > 0 ? shown() : shown().reverse();
    const beyond = (segment) => move * (segment.dataset.start - current?.dataset.start) > 0;
    goTo(found.find(beyond) ?? found[0], false);
  };
}
one("#show-all").onclick = () => {
  filter(null);
  timeline.scrollIntoView();
  scroller.focus();
};
for (const track of all("div.track")) {
  track.onclick = (event) => {
    const { left, width } = track.getBoundingClientRect();
    filter(track.parentElement.dataset.key ?? null);
    goTo(nearest(first + (length * (event.clientX - left)) / width));
  };
}
for (const link of all(".chapters a")) {
  link.onclick = (event) => {
    event.preventDefault();
    filter(null);
    const chapter = one(link.hash);
    chapter.open = true;
    chapter.scrollIntoView();
    one("summary", chapter).focus({ preventScroll: true });
  };
}
one("#open-all")?.addEventListener("click", ({ target }) => {
  const open = target.textContent === "Open all";
  for (const chapter of chapters) chapter.open = open;
  target.textContent = open ? "Close all" : "Open all";
});
for (const frame of all(".segment .frame")) {
  frame.disabled = false;
  frame.onclick = () => (frame.ariaExpanded = frame.ariaExpanded !== "true");
}

// 1:05 or 2:01:05
function clock(seconds) {
  const rest = new Date(Math.round(seconds * 1000)).toISOString().slice(14, 19);
  return seconds < 3600 ? rest.replace(/^0/, "") : `${Math.floor(seconds / 3600)}:${rest}`;
}

function drawAxis(width = axis.clientWidth) {
  const least = (length * (first + length < 3601 ? 50 : 66) * (width > 500 ? 1.4 : 1)) / Math.max(width, 100);
  const steps = timeline.dataset.steps.split(" ").map(Number);
  const step = steps.find((seconds) => seconds >= least) ?? 3600 * Math.ceil(least / 3600);
  axis.replaceChildren();
  for (let time = Math.ceil(first / step) * step; time <= first + length - (length * (time < 3600 ? 40 : 54)) / width; time += step) {
    const label = axis.appendChild(document.createElement("span"));
    label.textContent = clock(time);
    label.style.left = `${(100 * (time - first)) / length}%`;
  }
}

// Zoom about the marked moment if it is in view, and else about the middle.
function zoomTo(wanted) {
  const visible = axis.clientWidth / zoom, most = Math.max(length / 15, 2);
  const marked = current ? ((current.dataset.start - first) / length) * axis.clientWidth : -1;
  const inView = marked >= scroller.scrollLeft && marked <= scroller.scrollLeft + visible;
  const centre = (inView ? marked : scroller.scrollLeft + visible / 2) / axis.clientWidth;
  zoom = Math.min(Math.max(wanted, 1), most);
  one(".lanes").style.setProperty("--zoom", zoom);
  scroller.scrollLeft = centre * axis.clientWidth - visible / 2;
  one("#zoom-out").disabled = one("#zoom-whole").disabled = zoom === 1;
  one("#zoom-in").disabled = zoom === most;
  drawAxis();
}
one("#zoom-in").onclick = () => zoomTo(zoom * 2);
one("#zoom-out").onclick = () => zoomTo(zoom / 2);
one("#zoom-whole").onclick = () => zoomTo(1);
new ResizeObserver(() => drawAxis()).observe(scroller);
one("#each-sheet").hidden = "CSSMarginRule" in window;
addEventListener("beforeprint", () => drawAxis(540));
addEventListener("afterprint", () => drawAxis());
