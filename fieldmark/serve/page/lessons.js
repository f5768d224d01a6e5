// Making a change, and saying at the foot of the page what it did.

import { actions, counted, dialog, fill, h, note, percent, short, text } from "./dom.js";
import { discard, recall } from "./drafts.js";
import { call } from "./server.js";
import { isFaq, isOfPhotos, labelText, noun, rowText } from "./terms.js";

const notice = document.getElementById("notice");

export function announce(message, { failed = false, more = [], buttons = [] } = {}) {
  notice.className = failed ? "failed" : "";
  const close = h("button", { onclick: dismiss }, "Close");
  fill(notice, h("div.bar", h("span.grows.text", message), actions(buttons, close)), more);
}

export function dismiss() {
  fill(notice).className = "";
}

/** Runs `work` unless `node` is still at work, marks the node meanwhile, and shows a failure. */
export async function attempt(node, work) {
  if (node.ariaBusy === "true") return;
  node.ariaBusy = "true";
  if (notice.className) dismiss();
  try {
    await work();
  } catch (error) {
    announce(error.message, { failed: true });
  } finally {
    node.ariaBusy = null;
    if (document.activeElement === document.body && notice.firstChild) notice.focus(); // its button is gone
  }
}

/** `name` is as for `h`. A second click while it works does nothing. */
export function button(words, work, name = "button") {
  const node = h(name, { type: "button", onclick: () => attempt(node, work) }, words);
  return node;
}

/** What a form does on submit, as `button` has it for a click. */
export const submits = (work) => (event) => (event.preventDefault(), attempt(event.currentTarget, work));

/** Sends one lesson, and offers to undo it. `afterUndo` draws the screen again. */
export async function teach(path, body, said, afterUndo) {
  const saved = await call(path, body);
  if (!saved.lesson) return announce("The model has that already, so nothing changed.");
  const undoIt = async () => (await undo(saved.lesson), await afterUndo());
  announce(`Saved. ${said}`, { more: changes(saved), buttons: button("Undo", undoIt) });
  dispatchEvent(new Event("taught"));
}

export async function undo(lesson) {
  announce("Undone.", { more: changes(await call("undo", { lesson })) });
  dispatchEvent(new Event("taught"));
}

/** Asks first. Returns whether the rows were erased. `what` names them. */
export async function forget(rows, what) {
  const isSure = await dialog("Forget it for good?", (close) => [
    h("p", text(what)),
    note("It is erased from the model, its history and the inbox. This cannot be undone."),
    actions(h("button", { onclick: () => close(false) }, "Keep it"), h("button.danger", { onclick: () => close(true) }, "Forget it")),
  ]);
  if (!isSure) return false;
  const saved = await call("forget", { rows });
  for (const key of ["question", "search"]) if (rows.some(({ question }) => question === recall(key).trim())) discard(key);
  announce("Forgotten.", { more: saved.lesson ? changes(saved) : [] });
  dispatchEvent(new Event("taught"));
  return true;
}

/** After each lesson the model's own rows are decided again, which shows its side effects. */
function changes({ changed, changed_count: count }) {
  const others = isFaq() || isOfPhotos() ? `stored ${noun()}` : "test example";
  if (!count) return note(`No other ${others} is decided differently.`);
  const lines = changed.map((row) => {
    const isVoted = "voted" in row;
    const [before, now] = isVoted ? [row.voted_before, row.voted].map(labelText) : [row.score_before, row.score].map(percent);
    const isRight = isVoted ? row.voted === row.label : row.score > 0.5 === Boolean(row.label);
    const verdict = isRight ? "now right" : `now wrong: it is stored as ${labelText(row.label)}`;
    return h("li", text(short(rowText(row), 120)), `: ${before} → ${now} (${verdict})`);
  });
  const rest = count > changed.length && h("li", `and ${count - changed.length} more`);
  const summary = `What else changed: ${counted(count, others)} ${count === 1 ? "is" : "are"} now decided differently.`;
  return h("details", { open: count <= 3 }, h("summary", summary), h("ul", lines, rest));
}
