// Checking a moment: playing the reader's own copy of the video, and correcting lines.
const player = one("#player"), video = one("video"), picker = one("#video-file");
// A recorder may have split the operation over several files, each with its own clock.
const recorded = JSON.parse(document.body.dataset.videos);
const parts = (recorded.length ? recorded : [["", 0]]).map(([name, start], place) => (
  { name, start, end: recorded[place + 1]?.[1] ?? Infinity }
));
let wanted = null, playing = null;

function complain(message) {
  player.hidden = false;
  one(".warning", player).textContent = message;
  one(".warning", player).hidden = !message;
}

function play(time, ask = true) {
  const part = parts.find(({ end }) => time < end);
  wanted = time;
  if (!part.file) return ask ? picker.click() : complain(`This moment is in ${part.name}. Choose that file too.`);
  if (part !== playing) {
    URL.revokeObjectURL(video.src);
    video.src = URL.createObjectURL(part.file);
    playing = part;
  }
  const other = part.name && part.name !== part.file.name;
  complain(other ? `This is ${part.file.name}, but the report is of ${part.name}.` : "");
  video.currentTime = time - part.start;
  video.play().catch(() => {}); // The error event tells the reader.
}

if (picker) {
  one("#choose").onclick = () => {
    wanted = Number((current ?? segments[0]).dataset.start);
    picker.click();
  };
  picker.onchange = () => {
    const stem = (name) => name.replace(/\.\w+$/, ""), time = wanted ?? first;
    for (const file of picker.files) {
      const part = parts.find(({ name }) => stem(name) === stem(file.name));
      (part ?? parts.find(({ end }) => time < end)).file = file;
    }
    picker.value = "";
    playing = null;
    play(time, false);
  };
  for (const button of all(".play")) {
    button.onclick = () => play(Number(button.closest(".segment").dataset.start));
  }
}
video.onerror = () => {
  playing.file = null;
  complain("This browser cannot play that file. Choose a copy in MP4 (H.264), or open the video with report.vtt in a player such as VLC.");
};
video.onended = () => playing.end < Infinity && play(playing.end, false);
video.ontimeupdate = () => {
  const time = (playing?.start ?? 0) + video.currentTime + 0.001;
  const segment = segments.find(({ dataset }) => dataset.start <= time && time < dataset.end);
  one(".sentence", player).textContent = segment ? one(".sentence", segment).textContent : "";
  if (segment) mark(segment);
  showTime(time);
};
one("button", player).onclick = () => {
  video.pause();
  player.hidden = true;
  current?.focus({ preventScroll: true });
};

const corrected = () => segments.filter((segment) => one(".correction", segment));
let unsaved = false;

function setCorrection(segment, text) {
  const before = one(".correction", segment);
  unsaved ||= text !== (before?.textContent ?? "");
  before?.remove();
  if (text) {
    const line = one(".words", segment).appendChild(document.createElement("p"));
    line.className = text === one(".sentence", segment).textContent ? "correction same" : "correction";
    line.textContent = text;
  }
  showCorrections();
}

function showCorrections() {
  const count = corrected().length;
  one("#corrections").hidden = !count;
  one("#corrections .first").textContent = `${plural(count, "line")} reviewed${unsaved ? ", not saved" : ""}`;
}

function edit(segment) {
  if (one(".editor", segment)) return one("textarea", segment).focus();
  const editor = one("#editor").content.firstElementChild.cloneNode(true), box = one("textarea", editor);
  const line = one(".correction", segment) ?? (segment.matches(".is-described") && one(".sentence", segment));
  const close = (text) => {
    editor.remove();
    if (text !== undefined) setCorrection(segment, text.trim().replace(/\s+/g, " "));
    one(".correct", segment).focus();
  };
  box.value = line ? line.textContent : "";
  box.onkeydown = (event) => {
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    close(event.key === "Enter" ? box.value : undefined);
  };
  one(".keep", editor).onclick = () => close(box.value);
  one(".discard", editor).onclick = () => close("");
  one(".words", segment).append(editor);
  box.focus();
}
for (const button of all(".correct")) button.onclick = () => edit(button.closest(".segment"));

// The table that `zoo data import` reads: a row for each frame's file, or else for each span.
function table() {
  const { group } = document.body.dataset;
  const byFile = corrected().every((segment) => segment.dataset.files);
  const rows = corrected().flatMap((segment) => {
    const { start, end, files } = segment.dataset, caption = one(".correction", segment).textContent;
    if (byFile) return JSON.parse(files).map(([time, file]) => ({ file, group, time: stamp(time), caption }));
    return parts.filter((part) => part.start < end && start < part.end).map((part) => ({
      ...(part.name && { video: part.name }),
      ...(parts.length > 1 && { group }),
      start: stamp(Math.max(start - part.start, 0)),
      end: stamp(Math.min(end, part.end) - part.start),
      caption,
    }));
  });
  // After a space, a spreadsheet takes a formula for text. The import strips the space.
  const cell = (text) => `"${text.replace(/^[=+\-@]/, " $&").replaceAll('"', '""')}"`;
  return [Object.keys(rows[0]), ...rows.map(Object.values)].map((row) => `${row.map(cell)}\r\n`).join("");
}

one("#corrections button").onclick = () => {
  for (const keep of all(".editor .keep")) keep.click();
  if (!corrected().length) return;
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", table()], { type: "text/csv" }));
  link.download = "corrections.csv";
  link.click();
  unsaved = false;
  showCorrections();
};
addEventListener("beforeunload", (event) => {
  if (unsaved && corrected().length) event.preventDefault();
});
