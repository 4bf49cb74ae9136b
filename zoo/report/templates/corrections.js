// What a person has reviewed: its place in the browser, and the file that `zoo data import` reads.
// `rows` are what they confirmed, and `drafts` what is still being typed.
const VERSION = 1, STORE = `zoo-review-${VERSION} ${document.body.dataset.review}`;
let review = { rows: [], drafts: {}, unsaved: false }, stored = true, changed = false;

function load() {
  try {
    if (stored) review = JSON.parse(localStorage.getItem(STORE)) ?? review;
  } catch {
    stored = false;
  }
}

// Another tab may have changed the review, so each change starts from what is stored.
function change(edit) {
  load();
  edit();
  changed = true;
  try {
    localStorage.setItem(STORE, JSON.stringify(review));
    stored = true;
  } catch {
    stored = false;
  }
}

// Times are plain seconds, and "fp-" marks a fingerprint as text, so that a spreadsheet saves both
// as they are.
const inSeconds = (time) => String(Number(time.toFixed(3)));

function sheet(columns, rows) {
  const header = ["format_version", ...columns];
  const marked = rows.map((row) => ({ ...row, format_version: String(VERSION), fingerprint: `fp-${row.fingerprint}` }));
  // After a space, a spreadsheet takes a formula for text. The import strips the space.
  const cell = (text) => `"${text.replace(/^[=+\-@]/, " $&").replaceAll('"', '""')}"`;
  const lines = [header, ...marked.map((row) => header.map((name) => row[name] ?? ""))];
  return `\ufeff${lines.map((line) => `${line.map(cell)}\r\n`).join("")}`;
}

function download(name, content, type) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content], { type }));
  link.download = name;
  link.click();
}

function saveCorrections(asSheet) {
  change(() => {
    download("corrections.csv", asSheet(review.rows), "text/csv");
    review.unsaved = false;
    for (const row of review.rows) delete row.unsaved;
  });
}

// Read our sheet again, also after a spreadsheet has saved it with semicolons and decimal commas.
async function readSheet(file) {
  const text = await file.text();
  if (text.includes("\ufffd")) throw Error('it is not UTF-8 text. In a spreadsheet, save it as "CSV UTF-8"');
  const mark = text.match(/[,;\t]/)?.[0] ?? ",", lines = [[]];
  const cells = new RegExp(`(?:"((?:[^"]|"")*)"|([^${mark}\\r\\n]*))(${mark}|\\r\\n?|\\n|$)`, "g");
  for (const [, quoted, plain, end] of text.matchAll(cells)) {
    lines.at(-1).push((quoted?.replaceAll('""', '"') ?? plain).trim());
    if (end !== mark) lines.push([]);
  }
  const [header = [], ...body] = lines.filter((line) => line.some(Boolean));
  if (!header.includes("format_version") || !header.includes("caption")) throw Error("it is not a file that Save corrections wrote");
  return body.map((line, place) => {
    const row = Object.fromEntries(header.map((name, column) => [name, line[column] ?? ""]));
    if (row.format_version > VERSION) throw Error("a newer release wrote it");
    const seconds = (name) => {
      if (!/^\d+([.,]\d+)?$/.test(row[name])) throw Error(`row ${place + 2} has no ${name} in seconds`);
      return Number(row[name].replace(",", "."));
    };
    return { ...row, fingerprint: row.fingerprint?.replace("fp-", "") ?? "", seconds };
  });
}

// A private window forgets what is stored, and a page cannot tell that it is in one.
addEventListener("beforeunload", (event) => {
  if (changed && (review.unsaved || Object.keys(review.drafts).length)) event.preventDefault();
});
