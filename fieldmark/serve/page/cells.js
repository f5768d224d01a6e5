// A cell's card, on which it is named or ignored.

import { actions, card, h, note, tag } from "./dom.js";
import { discard, drafted } from "./drafts.js";
import { button, submits, teach } from "./lessons.js";

export function cellCard(cell, redraw) {
  const key = `cell\n${cell.cell}`;
  const name = drafted(h("input.grows", { type: "text", size: 8, maxLength: 40, placeholder: "a name", "aria-label": `Name of part ${cell.cell}` }), key, cell.name ?? "");

  async function send(change, said) {
    await teach("cell", { cell: cell.cell, ...change }, `Part ${cell.cell} ${said}.`, redraw);
    if ("name" in change) discard(key);
    const next = cellCard({ ...cell, ...change }, redraw);
    node.replaceWith(next);
    next.focus();
  }

  const rename = () => send({ name: name.value.trim() }, name.value.trim() ? `is now called “${name.value.trim()}”` : "has no name");
  const form = h("form.bar", { onsubmit: submits(rename) }, name, h("button", "Save the name"));
  const node = card(
    h("h3", `Part ${cell.cell}${cell.name ? ` (${cell.name})` : ""} `, cell.ignored && tag("ignored", "alarm")),
    h("img", { src: cell.picture, alt: `Typical regions of part ${cell.cell}` }),
    cell.shortcut && h("p.alarm", "A likely shortcut: it gives one class away, but may not belong to its subject."),
    note(cell.about),
    form,
    actions(button(cell.ignored ? "Let it vote again" : "Ignore this part", () => send({ ignored: !cell.ignored }, cell.ignored ? "votes again" : "is now ignored"))),
  );
  return node;
}
