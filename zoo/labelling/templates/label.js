
// One card at a time. A row is a card's key and its confirmed caption, which is empty if the card
// was skipped. The line that a card offers is in no row until a person confirms it.
const one = (selector) => document.querySelector(selector);
const { cards, lexicon } = JSON.parse(one("#given").textContent);
const box = one("#line"), picture = one("#picture"), sound = one("audio"), strip = [...one("#strip").children];
const STATES = { confirmed: "Confirmed", skipped: "Skipped", typed: "Not confirmed", offered: "Not confirmed", empty: "" };
let at = 0, justSaved = false;

const timeCell = (time) => (time === null ? "" : inSeconds(time));
const keyOf = ({ fingerprint, start, end }) => `${fingerprint} ${timeCell(start)} ${timeCell(end)}`;
const byKey = new Map(cards.map((card) => [keyOf(card), card]));
const captions = () => new Map(review.rows.map((row) => [row.key, row.caption]));
const tidy = (text) => text.trim().replace(/\s+/g, " ");
const settled = (card) => captions().get(keyOf(card)) || card.line;

function states() {
  const known = captions();
  return cards.map((card) => {
    const key = keyOf(card);
    if (key in review.drafts) return "typed";
    if (known.has(key)) return known.get(key) ? "confirmed" : "skipped";
    return card.line ? "offered" : "empty";
  });
}
const isOpen = (state) => !["confirmed", "skipped"].includes(state);

function complain(message) {
  one("#fault").textContent = message;
  one("#fault").hidden = !message;
}

function showProgress() {
  const found = states(), count = (state) => found.filter((other) => other === state).length;
  const left = found.filter(isOpen).length, any = review.rows.some((row) => row.caption);
  found.forEach((state, place) => {
    strip[place].className = state;
    strip[place].ariaCurrent = place === at;
  });
  one("#state").className = found[at];
  one("#state").textContent = STATES[found[at]];
  const unsaved = review.unsaved ? ` · not saved${stored ? " to a file" : ", and this browser will not remember it"}` : "";
  one("#progress").textContent = `${count("confirmed")} confirmed, ${count("skipped")} skipped, ${left} to go${unsaved}`;
  one("#save").disabled = !any;
  const saved = justSaved && !review.unsaved;
  one("#then").hidden = !(any && (saved || !left));
  one("#then span").textContent = saved ? "Saved as corrections.csv. If your browser has numbered several, the newest holds all the lines."
    : "That was all of them. Press Save corrections.";
  dispatchEvent(new Event("review"));
}

function listen() {
  sound.currentTime = 0;
  // Going on to the next card interrupts it.
  sound.play().catch(() => {});
}

function show(place) {
  at = Math.min(Math.max(place, 0), cards.length - 1);
  const card = cards[at];
  picture.src = card.picture;
  sound.pause();
  sound.hidden = !card.sound;
  if (card.sound) sound.src = card.sound;
  if (card.sound && navigator.userActivation?.isActive) listen();
  one("#heading").textContent = `${at + 1} of ${cards.length}`;
  one("#hint").textContent = [card.heading, card.hint].filter(Boolean).join(" · ");
  box.value = review.drafts[keyOf(card)] ?? settled(card);
  box.focus();
  // Typing replaces a guess at a frame, and adds to anything else.
  if (states()[at] === "offered" && !card.sound) box.select();
  showProgress();
}

function typed() {
  const card = cards[at];
  change(() => {
    if (tidy(box.value) === settled(card)) delete review.drafts[keyOf(card)];
    else review.drafts[keyOf(card)] = box.value;
  });
  showProgress();
}

function decide(caption) {
  const key = keyOf(cards[at]);
  change(() => {
    delete review.drafts[key];
    review.unsaved ||= caption !== (captions().get(key) ?? "");
    review.rows = [...review.rows.filter((row) => row.key !== key), { key, caption, unsaved: true }];
  });
  const open = states().map(isOpen), next = open.indexOf(true, at + 1);
  show(next >= 0 ? next : open.includes(true) ? open.indexOf(true) : at);
}

function keep() {
  box.focus();
  // Nobody can vouch for a picture that is not on the screen.
  if (!tidy(box.value) || !picture.complete || !picture.naturalWidth) return;
  if (dispatchEvent(new Event("confirm", { cancelable: true }))) decide(tidy(box.value));
}

// A slip of the finger must not cost a person's own words.
function skip() {
  const own = tidy(box.value) && (states()[at] === "confirmed" || tidy(box.value) !== cards[at].line);
  if (!own || confirm("Skip this one, and drop your line?")) decide("");
}

function save() {
  if (one("#save").disabled) return;
  saveCorrections(() => {
    const known = captions();
    const rows = [...byKey].filter(([key]) => known.get(key)).map(([key, card]) => ({
      ...card.cells,
      ...(known.get(key) === card.line && card.if_unchanged),
      fingerprint: card.fingerprint,
      start: timeCell(card.start),
      end: timeCell(card.end),
      caption: known.get(key),
    }));
    const filled = new Set(rows.flatMap((row) => Object.keys(row).filter((name) => row[name])));
    return sheet([...new Set(["fingerprint", "start", "end", "caption", ...filled])].filter((name) => filled.has(name)), rows);
  });
  justSaved = true;
  showProgress();
  box.focus();
}

one("#review-file").onchange = async ({ target }) => {
  const [file] = target.files;
  try {
    const rows = (await readSheet(file)).filter((row) => row.caption).map((row) => {
      const [start, end] = ["start", "end"].map((name) => (row[name] ? row.seconds(name) : null));
      return { key: keyOf({ fingerprint: row.fingerprint, start, end }), caption: row.caption };
    });
    const taken = new Map(rows.filter((row) => byKey.has(row.key)).map((row) => [row.key, row]));
    if (!taken.size) throw Error("it is of other frames");
    const strays = rows.filter((row) => !byKey.has(row.key)).length;
    change(() => {
      // The file's lines replace saved ones, and give way to those that are in no file yet.
      const others = review.rows.filter((row) => row.unsaved || !taken.has(row.key));
      for (const row of others) taken.delete(row.key);
      review.rows = [...others, ...taken.values()];
      review.unsaved ||= others.some((row) => row.caption);
    });
    complain(strays ? `Keep ${file.name}: this page lacks the frames of ${strays} of its lines, and will not save those.` : "");
  } catch (error) {
    complain(`${file.name} was not opened: ${error.message}.`);
  }
  target.value = "";
  show(states().findIndex(isOpen));
};

const ACTIONS = { Enter: keep, Escape: skip, ArrowUp: () => show(at - 1), ArrowDown: () => show(at + 1) };
addEventListener("keydown", (event) => {
  const command = event.ctrlKey || event.metaKey, plain = !(command || event.altKey || event.shiftKey);
  const inBox = event.target === box || event.target === document.body;
  const action = command ? { s: save, " ": !sound.hidden && listen }[event.key] : plain && inBox && ACTIONS[event.key];
  if (!action || event.isComposing) return;
  event.preventDefault();
  // A key that is held down must not confirm lines that nobody has read.
  if (!event.repeat || event.key.startsWith("Arrow")) action();
});
addEventListener("storage", () => {
  load();
  box.value = review.drafts[keyOf(cards[at])] ?? settled(cards[at]);
  showProgress();
});
box.oninput = typed;
picture.onerror = () => complain("The picture is missing. Keep this page together with the folder frames beside it.");
one("#keep").onclick = keep;
one("#skip").onclick = skip;
one("#back").onclick = ACTIONS.ArrowUp;
one("#forward").onclick = ACTIONS.ArrowDown;
one("#save").onclick = save;
one("#continue").onclick = () => one("#review-file").click();
strip.forEach((button, place) => {
  button.onclick = () => {
    show(place);
    scrollTo(0, 0);
  };
});

load();
show(states().findIndex(isOpen));
