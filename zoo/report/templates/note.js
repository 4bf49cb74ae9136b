// Completing the note. `review.note` holds what a person did: the `blanks` filled, the `steps`
// checked, moved or reworded, and the `typing` in editors that are still open.
const note = one("#note"), leastGap = Number(note.dataset.gap), last = first + length;
const steps = all("[data-step]").map((row) => (
  { row, title: one("b", row).textContent, told: one(".told", row).textContent, ...JSON.parse(row.dataset.step) }
));
const mine = () => (review.note ??= { blanks: {}, steps: {}, typing: {}, unsaved: false });
const stamp = (time) => clock(Math.floor(time));

// As zoo/report/wording.py.
function stepLength(start, end) {
  const seconds = Math.floor(end) - Math.floor(start), minutes = Math.floor(seconds / 60);
  const units = seconds < 3600 ? [[minutes, "min"], [seconds % 60, "s"]] : [[Math.floor(minutes / 60), "h"], [minutes % 60, "min"]];
  return units.filter(([count]) => count).map((unit) => unit.join(" ")).join(" ") || "0 s";
}

// Each step as it now stands. The person's may come from another report of the recording, whose
// boundaries lay elsewhere, and the model's give way to them. A check holds for the words then read.
function standing() {
  const own = mine().steps, taken = steps.map(({ key }) => own[key]?.span).filter(Boolean);
  return steps.map((step) => {
    const { checked, ...changes } = own[step.key] ?? {}, stands = checked === step.told || (checked !== undefined && changes.text !== undefined);
    if (own[step.key] || !step.span) return { ...step, drafted: step.span, ...changes, checked: stands };
    const rest = taken.map(([start, end]) => ({ start, end })).reduce(without, [{ start: step.span[0], end: step.span[1] }]);
    return { ...step, drafted: step.span, span: rest.length ? [rest[0].start, rest[0].end] : null };
  });
}

function showSpan(row, span) {
  const when = one(".when", row);
  when.replaceChildren();
  if (!span) return;
  const part = (tag, ...inside) => Object.assign(document.createElement(tag), ...inside);
  const [from, to] = span.map((time) => {
    const link = part("a", { href: `#t${Math.floor(time)}`, textContent: stamp(time) });
    link.dataset.time = time;
    return link;
  });
  when.append(part("span"), " ", part("span", { className: "length", textContent: stepLength(...span) }));
  when.firstChild.append(from, "–", to);
}

function showNote() {
  const now = standing(), seen = now.filter(({ span }) => span).sort((a, b) => a.span[0] - b.span[0]), rows = [];
  let reached = first, place = 0;
  for (const step of [...seen, { span: [last, last] }]) {
    if (step.span[0] - reached > leastGap) {
      rows.push(one("#unnamed").content.firstElementChild.cloneNode(true));
      showSpan(rows.at(-1), [reached, step.span[0]]);
    }
    if (step.row) rows.push(step.row);
    reached = step.span[1];
  }
  for (const { row } of now.toSorted((a, b) => a.rank - b.rank)) {
    if (rows.includes(row)) place = rows.indexOf(row) + 1;
    else rows.splice(place++, 0, row);
  }
  for (const { row, span, drafted, text, checked, longest, follows } of now) {
    showSpan(row, span);
    // The draft's words are of a step that it saw, or did not see.
    one(".told", row).hidden = text !== undefined || !span !== !drafted;
    one(".own", row).textContent = text || (!span && one(".told", row).hidden ? note.dataset.notSeen : "");
    one(".own", row).hidden = !one(".own", row).textContent;
    one(".doubt", row).hidden = !one(".doubt", row).textContent || checked || span?.[0] !== drafted?.[0];
    one(".longer", row).hidden = !span || longest === null || span[1] - span[0] <= longest;
    one(".earlier", row).hidden = !span || !seen.some((other) => follows.includes(other.phase) && other.span[0] > span[0]);
    one(".check input", row).checked = Boolean(checked);
  }
  const focused = document.activeElement;
  one(".steps").replaceChildren(...rows);
  if (note.contains(focused)) focused.focus({ preventScroll: true });
  for (const box of all("[data-blank]")) box.value = mine().blanks[box.dataset.blank] ?? "";
  showProgress();
}

function showProgress() {
  const checked = standing().filter((step) => step.checked), open = all(".step-editor").length;
  one("#save-phases").disabled = !checked.some(({ span }) => span);
  one(".tools [role=status]").textContent = `${checked.length} of ${plural(steps.length, "step")} checked${mine().unsaved ? ", not saved" : ""}${open ? `; ${open} not yet kept` : ""}`;
}

function amend(edit) {
  change(() => {
    edit(mine());
    mine().unsaved = true;
  });
}

// Give a step its span. A neighbour that touched it follows, and any other makes room.
function move(key, span) {
  const now = standing(), before = now.find((step) => step.key === key).span, moved = {};
  for (const other of span ? now.filter((step) => step.span && step.key !== key) : []) {
    let [start, end] = other.span;
    const stays = before && span[0] < before[1] && before[0] < span[1];
    if (stays && end === before[0]) end = span[0];
    else if (stays && start === before[1]) start = span[1];
    else if (start < span[0]) end = Math.min(end, span[0]);
    else start = Math.max(start, span[1]);
    if (end - start < 1) throw Error(`That leaves no time for “${other.title}”. Change that step first.`);
    if (start !== other.span[0] || end !== other.span[1]) moved[other.key] = [start, end];
  }
  return { ...moved, [key]: span };
}

// A time that was not retyped keeps its fraction of a second.
function readSpan(typed, span) {
  if (!typed.some(Boolean)) return null;
  const times = typed.map((text, side) => {
    if (span && text === stamp(span[side])) return span[side];
    if (!/^\d+(:[0-5]\d){1,2}$/.test(text)) throw Error("Give both times as minutes and seconds, such as 12:05, or as 1:02:05.");
    const time = text.split(":").reduce((sum, part) => 60 * sum + Number(part), 0);
    if (time < Math.floor(first) || time > Math.ceil(last)) throw Error(`The recording runs from ${stamp(first)} to ${stamp(last)}.`);
    return Math.min(Math.max(time, first), last);
  });
  if (times[0] >= times[1]) throw Error("The step must end after it starts.");
  return times;
}

function editStep({ row, key, span: drafted }) {
  const editor = one("#step-editor").content.firstElementChild.cloneNode(true), fields = all("input, textarea", editor);
  const current = () => standing().find((step) => step.key === key);
  const shown = ({ span, text }) => [...(span?.map(stamp) ?? ["", ""]), text ?? (span && drafted ? one(".told", row).textContent : "")];
  const opening = shown(current()), typing = mine().typing[key] ?? [];
  const close = () => {
    change(() => delete mine().typing[key]);
    editor.remove();
    showNote();
    one(".row > button", row).focus();
  };
  const attempt = (act) => {
    load();
    try {
      act();
      close();
    } catch (error) {
      complain(editor, error.message);
    }
  };
  const settle = (span, rest) => {
    const moved = move(key, span);
    amend(({ steps: own }) => {
      for (const each in moved) own[each] = { ...own[each], span: moved[each] };
      if (rest) Object.assign(own[key], rest);
      else delete own[key];
    });
  };
  const confirm = () => attempt(() => {
    // A neighbour may have moved this step since its editor opened.
    const now = current(), typed = fields.map(({ value }, n) => (value === opening[n] ? shown(now)[n] : value.trim()));
    settle(readSpan(typed.slice(0, 2), now.span), { checked: now.told, text: typed[2] === shown(now)[2] ? now.text : typed[2] });
  });
  const remember = () => change(() => (mine().typing[key] = fields.map(({ value }, n) => (value === opening[n] ? null : value))));
  fields.forEach((field, n) => (field.value = typing[n] ?? opening[n]));
  editor.oninput = remember;
  editor.onkeydown = (event) => {
    if (event.isComposing || event.shiftKey || !fields.includes(event.target) || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Enter") confirm();
    else close();
  };
  all(".now", editor).forEach((button, side) => (button.onclick = () => {
    if (!playing) return play(current().span?.[side] ?? first);
    fields[side].value = stamp(playing.start + video.currentTime);
    remember();
  }));
  one(".keep", editor).onclick = confirm;
  one(".discard", editor).onclick = close;
  one(".restore", editor).hidden = !mine().steps[key];
  one(".restore", editor).onclick = () => attempt(() => settle(drafted));
  row.append(editor);
}

for (const step of steps) {
  one(".row > button", step.row).onclick = () => {
    if (!one(".step-editor", step.row)) editStep(step);
    showProgress();
    one(".step-editor input", step.row).focus();
  };
  one(".check input", step.row).onchange = ({ target }) => {
    amend(({ steps: own }) => {
      const { span } = standing().find(({ key }) => key === step.key);
      own[step.key] = { ...own[step.key], span, checked: target.checked ? step.told : undefined };
    });
    showNote();
  };
}
for (const box of all("[data-blank]")) {
  box.oninput = () => {
    amend(({ blanks }) => (blanks[box.dataset.blank] = box.value));
    showProgress();
  };
}

// The note as it stands, in the form of note.md. What nobody checked says so.
function noteAsMarkdown() {
  // As zoo/_util/escaping.py.
  const escaped = (text) => text.replace(/\s+/g, " ").replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;")
    .replace(/[\\`*[\]|#~$]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])|^[-+=]|!$/gu, "\\$&").replace(/^(\d+)([.)])(?= |$)/, "$1\\$2");
  const prose = (within) => [...within.childNodes].map((node) => (
    node.hash ? `[${escaped(node.textContent)}](report.html${node.hash})` : escaped(node.textContent)
  )).join("");
  const blanks = (within, indent = "") => all("label", within).map((label) => (
    `${indent}- ${escaped(one("span", label).textContent)} ${escaped(one("textarea", label).value.trim()) || "________"}`
  ));
  const lines = all(".step").flatMap((row) => {
    const times = one(".when span", row), title = `**${escaped(one("b", row).textContent)}**`;
    const said = all(".account > p:not([hidden], :empty)", row).map((p) => (p.matches(".flag") ? `**${prose(p)}**` : prose(p)));
    const head = times ? `${title}, ${prose(times)} (${one(".length", row).textContent}).` : `${title}.`;
    const unchecked = one(".check input:not(:checked)", row) ? ["*Not checked.*"] : [];
    return [`- ${[head, ...said, ...unchecked].join(" ")}`, ...all(".blanks", row).flatMap((own) => blanks(own, "  "))];
  });
  const [opening, closing] = all(".sheet > .blanks").map((within) => blanks(within).join("\n"));
  const cautions = all(".caution").map((line) => `> ${prose(line)}`);
  const parts = [`# ${prose(one("#note-title"))}`, `**${prose(one(".badge"))}**`, prose(one("#note-source")), ...cautions, opening, "---", lines.join("\n"), "---", closing];
  return `${parts.filter(Boolean).join("\n\n")}\n`;
}

one("#save-note").onclick = () => {
  download(`note-${group}.md`, noteAsMarkdown(), "text/markdown");
  change(() => (mine().unsaved = false));
  showProgress();
};
one("#save-phases").onclick = () => {
  const files = segments.flatMap(filesOf);
  const checked = standing().filter(({ span, checked }) => span && checked).sort((a, b) => a.span[0] - b.span[0]);
  const rows = checked.flatMap(({ phase, span: [start, end] }) => (
    byFile ? files.filter(([time]) => start <= time && time < end).map((file) => ({ ...frameRow(...file), phase })) : [{ start, end, phase }]
  ));
  download(`phases-${group}.csv`, table(rows, "phase"), "text/csv");
};
one("#print-note").onclick = () => {
  document.documentElement.classList.add("note-only");
  print();
};
addEventListener("afterprint", () => document.documentElement.classList.remove("note-only"));

// A moment plays beside the note. Without the video it leads to its frame, and Back returns.
function goToMoment() {
  const time = location.hash.match(/^#t(\d+)$/)?.[1];
  if (!time) return;
  filter(null);
  goTo(one(`#t${time}`)?.closest(".segment") ?? nearest(Number(time)));
  showTime(time);
}
addEventListener("hashchange", goToMoment);
addEventListener("click", (event) => {
  const link = event.target.closest("a[data-time]");
  if (!link) return;
  if (parts.some(({ file }) => file)) {
    event.preventDefault();
    play(Number(link.dataset.time));
  } else if (link.hash === location.hash) {
    event.preventDefault();
    goToMoment();
  }
});
one("#note-video").onclick = () => one("#choose").click();

addEventListener("storage", showNote);
addEventListener("beforeunload", (event) => {
  if (changed && (mine().unsaved || Object.keys(mine().typing).length)) event.preventDefault();
});
for (const step of steps) if (mine().typing[step.key]) editStep(step);
showNote();
goToMoment();
