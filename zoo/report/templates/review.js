{% include "corrections.js" %}
// Correcting lines. A review is of the recording, and not of one report's segments, so it outlives
// them. A row is a span and its caption, or for a folder one frame and its file's fingerprint.
// A draft goes by the start of its segment.
const { group } = document.body.dataset, every = Number(document.body.dataset.every);
const bar = one("#corrections"), byFile = segments.some(({ dataset }) => dataset.files);

const spanOf = ({ dataset }) => ({ start: Number(dataset.start), end: Number(dataset.end) });
const filesOf = ({ dataset }) => JSON.parse(dataset.files ?? "[]");
const overlap = (a, b) => a.start < b.end - 1e-3 && b.start < a.end - 1e-3;
const frameRow = (start, fingerprint) => ({ start, end: start + Math.min(every, 0.01), fingerprint });
const without = (rows, span) => rows.flatMap((row) => (
  overlap(row, span) ? [{ ...row, end: span.start }, { ...row, start: span.end }].filter((rest) => rest.end - rest.start > 1e-3) : [row]
));

function showReview() {
  let count = 0;
  for (const segment of segments) {
    const span = spanOf(segment), own = review.rows.filter((row) => overlap(row, span));
    for (const line of all(".correction", segment)) line.remove();
    for (const caption of new Set(own.map((row) => row.caption))) {
      const line = document.createElement("p"), rows = own.filter((row) => row.caption === caption);
      line.className = caption === one(".sentence", segment).textContent ? "correction same" : "correction";
      line.textContent = caption;
      // A line kept on an earlier report of this recording may cover only a part of the segment.
      const whole = byFile ? rows.length >= filesOf(segment).length : !rows.reduce(without, [span]).length;
      if (!whole) line.dataset.part = `${clock(Math.max(rows[0].start, span.start))} to ${clock(Math.min(rows.at(-1).end, span.end))} only`;
      one(".words", segment).insertBefore(line, one(".editor", segment));
      count += 1;
    }
  }
  const open = all(".editor").length;
  bar.hidden = !(review.rows.length || review.unsaved) && one(".warning", bar).hidden;
  one("button", bar).disabled = !(review.rows.length || review.unsaved);
  one(".first", bar).textContent = `${plural(count, "line")} reviewed${review.unsaved ? ", not saved" : ""}${open ? `; ${open} not yet kept` : ""}`;
  showLine();
}

function keep(segment, caption) {
  const span = spanOf(segment), rows = byFile ? filesOf(segment).map((file) => frameRow(...file)) : [span];
  review.rows = without(review.rows, span);
  if (caption) review.rows.push(...rows.map((row) => ({ ...row, caption, unsaved: true })));
  review.rows.sort((a, b) => a.start - b.start);
  review.unsaved = true;
}

function openEditor(segment, draft = segment.dataset.start) {
  const editor = one("#editor").content.firstElementChild.cloneNode(true), box = one("textarea", editor);
  const kept = one(".correction", segment);
  const line = kept ?? (segment.matches(".is-described") && one(".sentence", segment));
  const close = (edit) => {
    change(() => {
      delete review.drafts[draft];
      edit?.();
    });
    editor.remove();
    showReview();
    one(".correct", segment)?.focus();
  };
  const confirm = () => {
    const caption = box.value.trim().replace(/\s+/g, " ");
    close(() => caption && keep(segment, caption));
  };
  box.value = review.drafts[draft] ?? (line ? line.textContent : "");
  box.oninput = () => change(() => (review.drafts[draft] = box.value));
  box.onkeydown = (event) => {
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Enter") confirm();
    else close();
  };
  one(".keep", editor).onclick = confirm;
  one(".discard", editor).onclick = () => close();
  one(".remove", editor).hidden = !kept;
  one(".remove", editor).onclick = () => close(() => keep(segment, ""));
  one(".words", segment).append(editor);
}

for (const button of all(".correct")) {
  button.onclick = () => {
    const segment = button.closest(".segment");
    if (!one(".editor", segment)) openEditor(segment);
    showReview();
    one("textarea", segment).focus();
  };
}

function table(spans, label) {
  const columns = byFile ? ["fingerprint", "group", "time"] : [...(recorded.length ? ["fingerprint"] : []), "group", "start", "end"];
  const rows = spans.flatMap((row) => (
    byFile ? [{ ...row, time: inSeconds(row.start) }] : parts.filter((part) => overlap(part, row)).map((part) => ({
      ...row,
      fingerprint: part.fingerprint,
      start: inSeconds(Math.max(row.start - part.start, 0)),
      end: inSeconds(Math.min(row.end, part.end) - part.start),
    }))
  ));
  return sheet([...columns, label], rows.map((row) => ({ ...row, group })));
}

one("button", bar).onclick = () => {
  saveCorrections((rows) => table(rows, "caption"));
  complain(bar, "");
  showReview();
};

function spansIn(rows) {
  const files = segments.flatMap(filesOf);
  return rows.map(({ fingerprint, caption, seconds, ...row }) => {
    const part = byFile || parts.find((each) => each.fingerprint === fingerprint);
    if (row.group !== group || !part) throw Error("it is of another recording");
    if (!byFile) return { start: part.start + seconds("start"), end: part.start + seconds("end"), caption };
    const times = files.filter((file) => file[1] === fingerprint).map((file) => file[0]);
    const moved = times.length && !times.includes(seconds("time"));
    return { ...frameRow(moved ? times[0] : seconds("time"), fingerprint), caption };
  }).filter((row) => row.caption);
}

one("#continue").onclick = () => one("#review-file").click();
one("#review-file").onchange = async ({ target }) => {
  const [file] = target.files;
  try {
    const rows = spansIn(await readSheet(file));
    change(() => {
      // The file's lines replace saved ones, and give way to those that are in no file yet.
      const unsaved = review.rows.filter((row) => row.unsaved);
      const taken = unsaved.reduce(without, rows), others = taken.reduce(without, review.rows);
      review.rows = [...others, ...taken].sort((a, b) => a.start - b.start);
      review.unsaved ||= others.length > 0;
    });
    complain(bar, "");
  } catch (error) {
    complain(bar, `${file.name} was not opened: ${error.message}.`);
  }
  target.value = "";
  showReview();
};

addEventListener("storage", () => {
  load();
  showReview();
});

load();
showReview();
for (const start of Object.keys(review.drafts)) {
  const segment = nearest(Number(start));
  openEditor(segment, start);
  segment.closest(".chapter").open = true;
}
showReview();
