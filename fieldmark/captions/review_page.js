// The review page. Users' text enters the document through text nodes only, never as markup.

const PAGE_SIZE = 50;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const filters = byId("filters");
const dialog = byId("enlarged");
const inFileOrder = [...data.captions].sort((a, b) => a.index - b.index);
const work = new KeptWork(`fieldmark:${data.file}:${data.digest}`, followOtherTabs);

let shown = data.captions; // those that pass the filters
let current = 0; // a place in `shown`
let editing = null; // while the editor is open: {before}, the decision that Esc goes back to

// ---- Decisions: each is {decision, edited}, and belongs to a caption with its photo

const keyOf = (item) => `${item.index} ${item.hash ?? item.image}`;
const ownKeys = new Set(data.captions.map(keyOf));
const decisionOn = (item) => work.get(keyOf(item)) ?? {};
const isKept = (item) => (decisionOn(item).decision ?? (item.kept ? "keep" : "drop")) !== "drop";

function record(decision, edited) {
  work.set(keyOf(shown[current]), decision ? { decision, edited } : undefined);
}

function decide(decision, edited) {
  record(decision, edited);
  select(decision ? current + 1 : current);
}

function save() {
  const decisions = inFileOrder.flatMap((item) => {
    const [{ index, row, image, caption }, { decision, edited }] = [item, decisionOn(item)];
    return decision ? { index, row, image, caption, decision, ...(decision === "edit" && { edited }) } : [];
  });
  const saved = {
    format: data.format,
    file: data.file,
    captions: data.digest,
    decisions,
    dropped: inFileOrder.filter(({ kept }) => !kept).map(({ index }) => index),
    photos: inFileOrder.map(({ image, hash }) => [image, hash]),
  };
  work.save(data.saved_as, JSON.stringify(saved, null, 1), "application/json");
  drawStatus();
}

function followOtherTabs() {
  for (const card of document.querySelectorAll("article:not(:has(textarea))")) {
    card.replaceWith(drawCard(Number(card.dataset.place)));
  }
  drawStatus();
}

// ---- Filters

function applyFilters() {
  const { verdict, kind, score, decision, search } = Object.fromEntries(new FormData(filters));
  const limit = Number(score);
  byId("score-limit").value = limit.toFixed(2);
  shown = data.captions.filter(
    (item) =>
      (!verdict || item.verdict === verdict) &&
      (!kind || item.claims.some((claim) => claim.kind === kind && claim.verdict === "doubted")) &&
      (limit === 1 || (item.score !== null && item.score <= limit)) &&
      (!decision || (decisionOn(item).decision ?? "none") === decision) &&
      `${item.image}\n${item.caption}`.toLowerCase().includes(search.toLowerCase()),
  );
  current = 0;
  editing = null;
  drawPage();
  scrollTo(0, 0);
}

// ---- Drawing

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter((child) => child));
  return node;
}

function paragraph(className, ...children) {
  return Object.assign(element("p", className, ...children), { dir: "auto" });
}

/** A bare number before "dogs" would read as a count. */
function circled(number) {
  return number <= 20 ? String.fromCodePoint(0x245f + number) : `(${number})`;
}

/** The new text, with the words between its first and its last change in bold. */
function withChanges(before, after) {
  const [old, words] = [before, after].map((text) => text.split(/(\s+)/));
  let start = 0;
  while (start < words.length && words[start] === old[start]) start++;
  let same = 0;
  while (same < Math.min(words.length, old.length) - start && words.at(-1 - same) === old.at(-1 - same)) same++;
  const end = words.length - same;
  const [head, changed, tail] = [[0, start], [start, end], [end]].map((range) => words.slice(...range).join(""));
  return [head, element("b", "", changed), tail];
}

/** Say which claims a word, a box or a label stands for, so that pointing at one lights up the others. */
function tied(node, claims) {
  node.dataset.claims = claims.map(({ id }) => id).join(" ");
  return node;
}

function drawPhoto(item, claims) {
  if (item.photo === null) {
    return element("div", "no-photo note", item.error ? "No photo" : "Photo left out, to keep the page small");
  }
  const { size, url } = data.photos[item.photo];
  const [width, height] = size;
  const figure = element("figure", "photo", Object.assign(new Image(), { src: url, alt: item.image }));
  figure.style.setProperty("--ratio", width / height);
  figure.dataset.action = "enlarge";
  const labelsAt = new Map(); // claims about one thing share its box, and their labels stand in a column
  for (const claim of claims.filter(({ box }) => box)) {
    const [x0, y0, x1, y1] = claim.box;
    const label = element("b", "", claim.label);
    const box = tied(element("div", `box ${claim.verdict}`, label), [claim]);
    const gaps = [y0 / height, 1 - x1 / width, 1 - y1 / height, x0 / width];
    box.style.inset = gaps.map((gap) => `${100 * gap}%`).join(" ");
    label.style[x0 > width / 2 ? "right" : "left"] = 0;
    const earlier = labelsAt.get(String(claim.box)) ?? 0;
    if (claim.verdict === "doubted") labelsAt.set(String(claim.box), earlier + 1);
    if (y0 > height / 10) label.style.bottom = `calc(100% + ${1.1 * earlier}rem)`; // above it, to hide nothing in it
    else label.style.top = `${1.1 * earlier}rem`;
    figure.append(box);
  }
  return figure;
}

function drawCaption(item, claims) {
  const letters = Array.from(item.caption); // spans count code points, and JavaScript's strings do not
  const edges = [...new Set([0, letters.length, ...claims.flatMap(({ span }) => span)])].sort((a, b) => a - b);
  const caption = paragraph("caption");
  for (let i = 1; i < edges.length; i++) {
    const [start, end] = [edges[i - 1], edges[i]];
    const text = letters.slice(start, end).join("");
    const covering = claims.filter(({ span, score }) => score !== null && span[0] <= start && end <= span[1]);
    const doubted = covering.filter(({ verdict }) => verdict === "doubted");
    if (doubted.length) caption.append(tied(element("mark", "", text), doubted));
    else caption.append(covering.length ? tied(element("span", "", text), covering) : text);
    const ending = doubted.filter(({ span }) => span[1] === end);
    if (ending.length) caption.append(element("sup", "", ending.map(({ number }) => number).join("")));
  }
  return caption;
}

function drawClaim(claim) {
  const detail = claim.score === null ? "not judged" : `${claim.kind} ${claim.score.toFixed(2)}`;
  const className = `claim ${claim.score === null ? "" : claim.verdict}`;
  return tied(element("span", className, element("bdi", "", claim.label), ` · ${detail}`), [claim]);
}

function drawButton(action, label, pressed) {
  const button = element("button", action, `${label} `, element("kbd", "", action[0].toUpperCase()));
  button.dataset.action = action;
  button.setAttribute("aria-pressed", pressed);
  return button;
}

function drawEditor(text) {
  const area = Object.assign(element("textarea", ""), { value: text, rows: 3, maxLength: 10000, dir: "auto" });
  area.setAttribute("aria-label", "The new caption");
  return element("div", "", area, element("p", "note", "What you type is kept. Enter goes on, Shift+Enter adds a line, Esc cancels."));
}

function drawCard(place, withEditor = false) {
  const item = shown[place];
  const { decision, edited } = decisionOn(item);
  let doubts = 0;
  const claims = item.claims.map((claim, id) => {
    const number = claim.verdict === "doubted" ? circled(++doubts) : null;
    return { ...claim, id, number, label: number ? `${number} ${claim.text}` : claim.text };
  });
  const score = item.score === null ? "" : ` ${item.score.toFixed(2)}`;
  const heading = element(
    "div",
    "heading",
    element("span", `verdict ${item.score === null ? "" : item.verdict}`, item.verdict + score),
    element("span", "", `Row ${item.row}`),
    element("bdi", "file", item.image),
    !decision && element("span", "fate", item.kept ? "kept, unless you drop it" : "dropped, unless you keep it"),
  );
  const about = element(
    "div",
    "about",
    heading,
    drawCaption(item, claims),
    item.error && paragraph("error", item.error),
    item.unchecked && paragraph("note", `${item.unchecked[0].toUpperCase()}${item.unchecked.slice(1)}.`),
    item.correction && !edited && paragraph("correction", "→ ", ...withChanges(item.caption, item.correction)),
    withEditor ? drawEditor(edited ?? item.caption) : edited && paragraph("edited", "✎ ", ...withChanges(item.caption, edited)),
    element("div", "claims", ...claims.map(drawClaim)),
    element(
      "div",
      "actions",
      drawButton("keep", "Keep", decision === "keep"),
      drawButton("drop", "Drop", decision === "drop"),
      drawButton("edit", "Edit", decision === "edit"),
      item.correction && !edited && drawButton("correct", "Take the correction", false),
    ),
  );
  const card = element("article", `${decision ?? ""} ${place === current ? "current" : ""}`);
  card.append(drawPhoto(item, claims), about);
  card.dataset.place = place;
  return card;
}

const pageStart = () => current - (current % PAGE_SIZE);
const cardAt = (place) => byId("cards").querySelector(`[data-place="${place}"]`);

function drawPage() {
  const places = shown.slice(pageStart(), pageStart() + PAGE_SIZE).map((_, offset) => pageStart() + offset);
  const cards = places.map((place) => drawCard(place));
  byId("cards").replaceChildren(...(cards.length ? cards : [element("p", "empty", "No caption fits these filters.")]));
  drawStatus();
}

function drawCurrent() {
  cardAt(current).replaceWith(drawCard(current, editing && !dialog.open));
  if (dialog.open) dialog.replaceChildren(drawCard(current, editing));
  cardAt(current).scrollIntoView({ block: "nearest" });
  const area = document.querySelector("textarea");
  area?.focus();
  area?.setSelectionRange(area.value.length, area.value.length);
}

function drawStatus() {
  const last = Math.min(pageStart() + PAGE_SIZE, shown.length);
  byId("place").textContent = shown.length ? `${pageStart() + 1}–${last} of ${shown.length.toLocaleString("en")}` : "0";
  byId("previous").disabled = pageStart() === 0;
  byId("next").disabled = last === shown.length;
  const decided = work.keys().filter((key) => ownKeys.has(key)).length;
  byId("progress").textContent = `${decided.toLocaleString("en")} decided${work.status}`;
  drawSummary();
}

const countOf = (test) => data.captions.filter(test).length.toLocaleString("en");
const verdictCounts = ["doubted", "unsure", "not judged", "supported", "not checked"]
  .map((verdict) => `${countOf((item) => item.verdict === verdict)} ${verdict}`)
  .filter((text) => text !== "0 not checked")
  .join(", ");

function drawSummary() {
  const total = data.captions.length.toLocaleString("en");
  byId("summary").textContent = `${verdictCounts}. As it stands, ${countOf(isKept)} of ${total} are kept.`;
}

// ---- What the reviewer does

function select(place) {
  const before = current;
  current = Math.max(0, Math.min(place, shown.length - 1));
  editing = null;
  if (cardAt(current)) cardAt(before).replaceWith(drawCard(before));
  else drawPage();
  drawCurrent();
  drawStatus();
}

/** The keys act on the current card, so when it is scrolled out of sight, the nearest one in sight takes its place. */
function followScroll() {
  if (dialog.open || !shown.length || document.activeElement.matches("textarea") || isInSight(cardAt(current))) return;
  const places = [...byId("cards").children].filter(isInSight).map(({ dataset }) => Number(dataset.place));
  if (!places.length) return;
  const before = current;
  current = places[0] > current ? places[0] : places.at(-1);
  if (editing) cardAt(before).replaceWith(drawCard(before));
  editing = null;
  cardAt(before).classList.remove("current");
  cardAt(current).classList.add("current");
}

/** Every change is a decision at once, so no click, reload or save can lose it. */
function recordTyping(text) {
  const edited = text.trim();
  const { decision, edited: earlier } = editing.before;
  if (!edited) record(decision, earlier);
  else if (edited !== shown[current].caption.trim()) record("edit", edited);
  else record(decision === "edit" ? "keep" : decision);
  drawStatus();
}

function cancelEditing() {
  const { decision, edited } = editing.before;
  if (JSON.stringify(decisionOn(shown[current])) !== JSON.stringify(editing.before)) record(decision, edited);
  select(current);
}

const actions = {
  next: () => select(current + 1),
  previous: () => select(current - 1),
  keep() {
    const { edited } = decisionOn(shown[current]);
    decide(edited ? "edit" : "keep", edited);
  },
  drop: () => decide("drop", decisionOn(shown[current]).edited),
  undecide: () => decide(null),
  correct() {
    const item = shown[current];
    if (item.correction && !decisionOn(item).edited) decide("edit", item.correction);
  },
  edit() {
    editing ??= { before: decisionOn(shown[current]) };
    drawCurrent();
  },
  enlarge() {
    if (dialog.open) dialog.close();
    else dialog.showModal();
    dialog.replaceChildren();
    select(current);
  },
  save,
};
const KEYS = {
  arrowdown: "next", arrowup: "previous", k: "keep", d: "drop", e: "edit", c: "correct", u: "undecide", z: "enlarge",
  s: "save",
};

document.addEventListener("keydown", (event) => {
  if (event.target.matches("textarea")) {
    if (event.isComposing) return;
    if (event.key === "Enter" && !event.shiftKey) event.target.value.trim() && actions.keep();
    else if (event.key === "Escape") cancelEditing();
    else return;
    return event.preventDefault();
  }
  const action = KEYS[event.key.toLowerCase()];
  if (event.target.matches("[type=search]")) {
    if (event.key === "Enter") event.target.blur();
    return;
  }
  if (!action || event.ctrlKey || event.metaKey || event.altKey || !(shown.length || action === "save")) return;
  if (event.target.matches("select, input") && event.key.startsWith("Arrow")) return;
  event.preventDefault();
  event.target.blur();
  followScroll();
  if (action === "save" || dialog.open || isInSight(cardAt(current))) actions[action]();
  else select(current);
});

document.addEventListener("input", ({ target }) => target.matches("textarea") && recordTyping(target.value));

document.addEventListener("click", ({ target }) => {
  if (target === dialog) return dialog.close();
  const card = target.closest("article");
  if (!card) return;
  const action = target.closest("[data-action]")?.dataset.action;
  const place = Number(card.dataset.place);
  if (place !== current && (action || getSelection().isCollapsed)) select(place);
  actions[action]?.();
});

document.addEventListener("mouseover", ({ target }) => {
  document.querySelectorAll(".lit").forEach((node) => node.classList.remove("lit"));
  for (const id of target.closest("[data-claims]")?.dataset.claims.split(" ") ?? []) {
    const partners = target.closest("article").querySelectorAll(`[data-claims~="${id}"]`);
    partners.forEach((node) => node.classList.add("lit"));
  }
});

dialog.addEventListener("close", () => {
  if (dialog.open) return;
  dialog.replaceChildren();
  select(current);
});
filters.addEventListener("input", applyFilters);
filters.addEventListener("submit", (event) => event.preventDefault());
// A filter that was set with the mouse hands the arrow keys back to the cards.
filters.addEventListener("change", ({ target }) => target.matches(":hover") && target.blur());
byId("save").addEventListener("click", save);
byId("previous").addEventListener("click", () => select(pageStart() - PAGE_SIZE));
byId("next").addEventListener("click", () => select(pageStart() + PAGE_SIZE));
addEventListener("scroll", followScroll);
addEventListener("resize", followScroll);

// A visit goes on after the last caption that has a decision.
work.adopt((kept) => kept.map(([index, decision]) => [keyOf(inFileOrder[index]), decision]));
history.scrollRestoration = "manual";
current = Math.min(shown.findLastIndex((item) => decisionOn(item).decision) + 1, shown.length - 1);
drawPage();
if (current) drawCurrent();
