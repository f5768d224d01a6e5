// A list that the server gives a page at a time.

import { fill, h, note } from "./dom.js";
import { announce, button } from "./lessons.js";

/**
 * Fills `node`. `fetchPage(offset)` gives `{total, items}`, and `heading(total)` what stands above them.
 * A list that is asked for later takes the place of one that is still on its way.
 */
export async function drawList(node, { fetchPage, draw, heading, waiting = "Loading…", tiles = false }) {
  const items = h(tiles ? "div.tiles" : "div");
  const [top, more] = [note(waiting), h("div")];
  fill(node, top, items, more);

  async function addPage() {
    const found = await fetchPage(items.children.length);
    const cards = found.items.map(draw);
    const isFirst = !items.children.length;
    fill(top, heading(found.total));
    items.append(...cards);
    fill(more, found.items.length > 0 && items.children.length < found.total && button("Show more", addPage));
    if (!isFirst) cards[0]?.focus();
  }

  try {
    await addPage();
  } catch (error) {
    fill(top, "This could not be loaded.");
    announce(error.message, { failed: true });
  }
}
