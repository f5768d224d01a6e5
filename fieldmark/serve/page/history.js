// The History screen: every lesson, with undo.

import { actions, card, counted, fill, h, note, short, tag, text } from "./dom.js";
import { button, undo } from "./lessons.js";
import { drawList } from "./lists.js";
import { query } from "./server.js";
import { isOfPhotos, labelText, noun, rowText } from "./terms.js";

const SHOWN = 5; // of a lesson's rows

export function mount(section) {
  const list = h("div");
  fill(section, h("h2", "History"), h("p", "Each change that was made to the model is a lesson. Undoing one leaves the others in place."), list);
  const show = () =>
    drawList(list, {
      fetchPage: (offset) => query("lessons", { offset }).then(({ total, lessons }) => ({ total, items: lessons })),
      draw: lessonCard,
      heading: (total) => (total ? `${counted(total, "lesson")}, the latest first.` : "Nothing has been taught yet."),
    });
  return show;
}

function lessonCard(lesson) {
  const { rows, added, corrected, forgotten } = lesson;
  const counts = Object.entries({ added, "corrected or confirmed": corrected, forgotten }).filter(([, count]) => count);
  const title = counts.map(([what, count]) => `${counted(count, noun())} ${what}`).join(", ") || "A part was named, ignored or restored";
  const when = new Date(lesson.time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  const details = h(
    "ul",
    rows.slice(0, SHOWN).map((row) => h("li", text(short(rowText(row), 200)), " ", tag(labelText(row.label)))),
    rows.length > SHOWN && h("li", `and ${rows.length - SHOWN} more`),
    Object.entries(lesson.answers).slice(0, SHOWN).map(([name, value]) => h("li", text(answerLine(name, value)))),
  );

  async function takeBack() {
    await undo(lesson.id);
    node.classList.add("settled");
    fill(node, h("p", `Undone: ${title}.`), details).focus();
  }

  const final = forgotten ? "This cannot be undone, since what it erased is gone." : "It came with the model, and cannot be undone.";
  const node = card(
    h("h3", title),
    note(text(`${when}${counts.length ? `, from ${lesson.source}` : ""}`)),
    details,
    lesson.can_undo ? actions(button("Undo", takeBack)) : note(final),
  );
  return node;
}

/** A note on a cell is called "cell 7 name" or "cell 7 ignored". */
function answerLine(name, value) {
  if (!isOfPhotos()) return name === value ? `New answer: “${short(value, 200)}”` : `New text of the answer ${labelText(name)}: “${short(value, 200)}”`;
  const part = name.replace(/ \w+$/, "").replace(/^cell/, "Part").replace("a cell", "A part");
  if (name.endsWith("ignored")) return `${part} ${value === "yes" ? "is ignored" : "votes again"}`;
  return value ? `${part} is called “${value}”` : `${part} has no name`;
}
