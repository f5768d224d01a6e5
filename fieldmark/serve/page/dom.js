// Building the page. Text is only ever set as text, so nothing that a user wrote is read as markup.

/** `h("p.note", {onclick}, "text", child)`. Children that are null, false or "" are left out. */
export function h(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  const hasProperties = rest[0]?.constructor === Object;
  for (const [key, value] of Object.entries(hasProperties ? rest.shift() : {})) {
    if (key.startsWith("--")) node.style.setProperty(key, value);
    else if (key.includes("-")) node.setAttribute(key, value);
    else node[key] = value;
  }
  return fill(node, ...rest);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

export const card = (...children) => h("article", { tabIndex: -1 }, ...children);
export const note = (...children) => h("p.note", ...children);
export const actions = (...children) => h("div.actions", ...children);
export const text = (words) => h("span.text", words);
export const tag = (words, kind = "") => h(kind ? `span.tag.${kind}` : "span.tag", words);
export const labelled = (words, field) => h("label", h("div", words), field);

export const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.min(Math.round(100 * share), share < 1 ? 99 : 100)}%`);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const fileName = (path) => path.split(/[/\\]/).at(-1);

export function short(words, most = 70) {
  const characters = [...String(words)];
  return characters.length > most ? `${characters.slice(0, most - 1).join("")}…` : String(words);
}

/** A modal dialog. `build` gets the function that closes it with a result. Escape gives undefined. */
export function dialog(title, build) {
  return new Promise((resolve) => {
    let result;
    const node = h("dialog", { "aria-label": title, onclose: () => (node.remove(), resolve(result)) });
    const close = (value) => ((result = value), node.close());
    document.body.append(fill(node, h("div.panel", h("h3", title), build(close))));
    node.showModal();
  });
}
