// Playing the reader's own copy of the video, which is known by its content and not by its name.
const player = one("#player"), video = one("video"), picker = one("#video-file");
// A recorder may have split the operation over several files, each with its own clock.
const recorded = JSON.parse(document.body.dataset.videos);
const parts = (recorded.length ? recorded : [["", 0]]).map(([fingerprint, start], place) => (
  { fingerprint, start, end: recorded[place + 1]?.[1] ?? Infinity }
));
let wanted = null, playing = null;

// As zoo/video/fingerprints.py. Browsers hash only for a file, loopback or HTTPS.
async function fingerprintOf(file) {
  if (!crypto.subtle) return null;
  const starts = [0, 1, 2].map((third) => Math.floor((file.size * third) / 3));
  const sampled = new Blob([`[${file.size}]`, ...starts.map((at) => file.slice(at, at + 2 ** 18))]);
  const hash = await crypto.subtle.digest("SHA-256", await sampled.arrayBuffer());
  return [...new Uint8Array(hash, 0, 16)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

function complain(card, message) {
  card.hidden = false;
  one(".warning", card).textContent = message;
  one(".warning", card).hidden = !message;
}

function play(time, ask = true) {
  const part = parts.find(({ end }) => time < end);
  wanted = time;
  if (!part.file && ask) return picker.click();
  if (!part.file) {
    video.pause();
    return complain(player, `This moment is in file ${parts.indexOf(part) + 1} of ${parts.length}. Choose that file too.`);
  }
  if (part !== playing) {
    URL.revokeObjectURL(video.src);
    video.src = URL.createObjectURL(part.file);
    playing = part;
  }
  complain(player, part.doubt);
  video.currentTime = time - part.start;
  video.play().catch(() => {}); // The error event tells the reader.
}

// An open player goes wherever the reader goes.
function follow(segment) {
  if (player.hidden || !playing) return;
  const paused = video.paused;
  play(Number(segment.dataset.start), false);
  if (paused) video.pause();
}

function showLine() {
  const time = (playing?.start ?? 0) + video.currentTime + 0.001;
  const segment = segments.find(({ dataset }) => dataset.start <= time && time < dataset.end);
  const line = segment && (one(".correction", segment) ?? one(".sentence", segment));
  one(".sentence", player).textContent = line?.textContent ?? "";
  return [segment, time];
}

one("#choose").onclick = () => {
  wanted = Number((current ?? segments[0]).dataset.start);
  picker.click();
};
picker.onchange = async () => {
  const time = wanted ?? first;
  const files = [...picker.files].sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  for (const [place, file] of files.entries()) {
    const found = await fingerprintOf(file), own = parts.filter(({ fingerprint }) => fingerprint === found);
    for (const part of own) Object.assign(part, { file, doubt: "" });
    if (own.length) continue;
    // A copy in another format has another fingerprint.
    const part = files.length === parts.length ? parts[place] : parts.find(({ end }) => time < end);
    if (part.file && !part.doubt && files.length > 1) continue;
    const verdict = found ? "is not the file" : "could not be checked against the file";
    part.file = file;
    part.doubt = part.fingerprint && `${file.name} ${verdict} that this report was made from. Make sure that it is the same recording.`;
  }
  picker.value = "";
  playing = null;
  play(time, false);
};
for (const button of all(".play")) {
  button.onclick = () => play(Number(button.closest(".segment").dataset.start));
}
video.onerror = () => {
  if (playing) playing.file = null;
  playing = null;
  complain(player, "This browser cannot play that file. Choose a copy in MP4 (H.264), or open the video with report.vtt in a player such as VLC.");
};
video.onended = () => playing?.end < Infinity && play(playing.end, false);
video.ontimeupdate = () => {
  const [segment, time] = showLine();
  // Without its file, the player has stopped short of where the reader went.
  if (player.hidden || !parts.find(({ end }) => wanted < end).file) return;
  if (segment) mark(segment);
  showTime(time);
};
one("button", player).onclick = () => {
  video.pause();
  player.hidden = true;
  current?.focus({ preventScroll: true });
};
// A file dropped here by mistake would replace the page.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
