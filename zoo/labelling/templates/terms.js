
// The lexicon's words: adding them, completing them, and pointing out those that it does not read.
const phrases = new Map(lexicon.phrases), terms = [...document.querySelectorAll(".term")];
const longest = Math.max(...[...phrases.keys()].map((phrase) => phrase.split(" ").length));
const ROLES = ["instrument", "verb", "target", "finding"];
const isTerm = (roles) => ROLES.some((role) => role in roles);
let held = null;

// As `words` in zoo/_util/words.py.
const UNSPACED = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\u30fc\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]`;
const LETTER = String.raw`(?:(?!${UNSPACED})[\p{L}\p{M}\p{N}\u200c\u200d])`;
const WORD = new RegExp(String.raw`(?!\p{P})${UNSPACED}\p{M}*|${LETTER}+(?:(?:[-'/]|(?<=\d)[.,:](?=\d))${LETTER}+)*|%`, "gu");
const even = (text) => text.replaceAll("\u2019", "'").replace(/[\u2010\u2011]/g, "-").replaceAll("\u00ad", "").replaceAll("\u0130", "i");
const words = (text) => even(text).toLowerCase().normalize("NFC").match(WORD) ?? [];

// As `Parser.scan` in zoo/facts/parsing.py: the longest phrase wins.
function scan(text) {
  const tokens = words(text), found = [];
  for (let place = 0, size; place < tokens.length; place += size) {
    const phrase = () => tokens.slice(place, place + size).join(" ");
    for (size = Math.min(longest, tokens.length - place); size > 1 && !phrases.has(phrase());) size -= 1;
    found.push({ phrase: phrase(), roles: phrases.get(phrase()) });
  }
  return found;
}

// What keeps a line from teaching all that it says.
function faults(text) {
  if (!tidy(text) || words(text).join(" ") === lexicon.empty) return { unread: [], lack: "" };
  const found = scan(text), unread = [...new Set(found.filter(({ roles }) => !roles).map(({ phrase }) => phrase))];
  // A model says "an instrument" of one that it does not know, and that is the one to teach it.
  const unnamed = found.some(({ phrase, roles }, n) => phrase === "instrument" && !roles?.instrument && found[n - 1]?.phrase === "an");
  const factless = !found.some(({ roles }) => roles?.instrument || roles?.finding);
  return { unread, lack: unnamed ? "Which instrument is it? " : factless ? "This line names no instrument. " : "" };
}

// The terms that the words before the caret begin, the longest such beginning first.
function completions() {
  const before = box.value.slice(0, box.selectionStart), names = terms.map((term) => term.firstChild.textContent);
  if (box.selectionStart !== box.selectionEnd || /^\S/.test(box.value.slice(box.selectionEnd))) return [];
  const known = [...new Set([...names, ...[...phrases].filter(([, roles]) => isTerm(roles)).map(([phrase]) => phrase)])];
  for (const { index } of [...before.matchAll(/[^\s,.;]+/g)].slice(-longest)) {
    const begun = before.slice(index).toLowerCase();
    const found = known.filter((name) => name.toLowerCase().startsWith(begun) && name.length > begun.length);
    if (!found.length || (phrases.has(begun) && !isTerm(phrases.get(begun)))) continue;
    // After an instrument comes its verb: "a grasper is gr" is not about another grasper.
    const last = scan(before.slice(0, index)).findLast(({ roles }) => roles && !roles.fillers)?.roles;
    const wanted = last?.instrument ? "verb" : last?.verb ? "target" : "instrument";
    const fits = (name) => Number(wanted in (phrases.get(words(name).join(" ")) ?? {}));
    return found.sort((a, b) => fits(b) - fits(a)).slice(0, 5).map((name) => ({ name, index }));
  }
  return [];
}

// Through the browser's own editing, so that Ctrl+Z undoes it.
function insert(text, start = box.selectionStart) {
  box.focus();
  box.setSelectionRange(start, box.selectionEnd);
  document.execCommand("insertText", false, text);
}

function showReading() {
  const part = (text, className = "", tag = "span") => Object.assign(document.createElement(tag), { textContent: text, className });
  const offers = held === box.value ? [] : completions(), shown = [];
  const text = offers.length ? box.value.slice(0, offers[0].index) + box.value.slice(box.selectionEnd) : box.value;
  const { unread, lack } = faults(text);
  for (const { roles } of scan(text).filter(({ roles }) => roles && isTerm(roles))) {
    shown.push(part(roles[ROLES.find((role) => role in roles)].replaceAll("_", " "), "read"));
  }
  if (unread.length) shown.push(part("Not in the lexicon:"), ...unread.map((word) => part(word, "unread")));
  if (offers.length) shown.push(part("Tab:"));
  for (const { name, index } of offers) {
    shown.push(Object.assign(part(name, "offer", "button"), { tabIndex: -1, onclick: () => insert(`${name} `, index) }));
  }
  if (held === box.value) shown.push(part(`${lack}Confirm again to keep it so.`, "held"));
  one("#reading").replaceChildren(...shown);
}

let counted = "";
function showCounts() {
  const lines = review.rows.map((row) => row.caption);
  if (counted === (counted = lines.join("\n"))) return;
  const read = lines.map(scan);
  for (const { dataset, lastChild } of terms) {
    lastChild.textContent = read.filter((line) => line.some(({ roles }) => roles?.[dataset.role] === dataset.key)).length || "";
  }
}

for (const term of terms) {
  term.onclick = () => {
    const before = box.value.slice(0, box.selectionStart), last = scan(before).findLast(({ roles }) => !roles?.fillers);
    const opens = ["instrument", "finding"].includes(term.dataset.role) && last && !last.roles?.joins;
    // An instrument without a verb of its own would be given that of the next one.
    const added = [opens && last.roles?.instrument && lexicon.idle, opens && lexicon.join, term.dataset.text];
    insert(`${/\S$/.test(before) ? " " : ""}${added.filter(Boolean).join(" ")} `);
  };
}
one("#empty").onclick = () => {
  box.value = lexicon.empty;
  typed();
  keep();
};
box.onkeydown = (event) => {
  const [first] = event.key === "Tab" && !event.shiftKey ? completions() : [];
  const empty = event.altKey && !event.ctrlKey && event.code === "Digit0";
  if (first) insert(`${first.name} `, first.index);
  else if (empty && !event.repeat) one("#empty").click();
  if (first || empty) event.preventDefault();
};
addEventListener("confirm", (event) => {
  const { unread, lack } = faults(box.value), again = held === box.value;
  held = (unread.length || lack) && !again ? box.value : null;
  if (held) event.preventDefault();
  showReading();
});
addEventListener("review", () => {
  held = null;
  showReading();
  showCounts();
});
showReading();
showCounts();
