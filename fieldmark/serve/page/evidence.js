// The Evidence screen: the stored rows, those that look wrong, and a photo model's cells.

import { cellCard } from "./cells.js";
import { actions, counted, fill, h } from "./dom.js";
import { drafted, keep, recall } from "./drafts.js";
import { drawList } from "./lists.js";
import { rowCard } from "./rows.js";
import { call, query } from "./server.js";
import { isOfPhotos, noun } from "./terms.js";

export function mount(section) {
  const list = h("div");
  const search = drafted(h("input", { type: "search", oninput: () => show() }), "search");
  const searchBar = h("label.bar", "Search", search);
  const rowsOf = async (path, values) => query(path, { ...values, limit: 30 }).then(({ total, rows }) => ({ total, items: rows }));
  const views = {
    rows: {
      name: `All ${noun()}s`,
      fetchPage: (offset) => rowsOf("rows", { search: search.value, offset }),
      heading: (total) => `${counted(total, noun())}${search.value.trim() ? " with those words" : ""}. Those that were taught come first.`,
    },
    suspects: {
      name: "Possible mistakes",
      waiting: `Checking every ${noun()} against the others. In a large model this takes up to a minute…`,
      fetchPage: (offset) => rowsOf("suspects", { offset: offset && list.querySelectorAll("article:not(.settled)").length }),
      heading: (total) => (total ? `${counted(total, noun())} may be stored wrongly, to judge by the others. Some will be right. The likeliest mistakes come first.` : "None looks wrong."),
    },
    ...(isOfPhotos() && {
      cells: {
        name: "Parts",
        fetchPage: () => call("cells").then((items) => ({ total: items.length, items })),
        draw: (cell) => cellCard(cell, show),
        heading: () =>
          "The model sorts what it sees into kinds of part, also called cells. Each sheet has typical regions of one kind. " +
          "Name a part, and explanations use that word. Ignore one that should not count, such as a watermark.",
      },
    }),
  };
  let view = recall("view") in views ? recall("view") : "rows";
  const buttons = Object.entries(views).map(([key, { name }]) => h("button", { value: key, onclick: () => (keep("view", (view = key)), show()) }, name));
  const intro = `The model decides by a vote of these stored ${noun()}s. Change one, and its decisions follow at once.`;
  fill(section, h("h2", "Evidence"), h("div.panel", h("p", intro), actions(buttons), searchBar), list);

  function show() {
    for (const each of buttons) each.ariaPressed = String(each.value === view);
    searchBar.hidden = view !== "rows";
    return drawList(list, { draw: (row) => rowCard(row, show), tiles: isOfPhotos(), ...views[view] });
  }
  return show;
}
