// A person's decisions on a page, which the browser keeps between visits and shares among tabs.

/** Each decision is stored under a key of its own, so that one tab never writes over another's. */
class KeptWork {
  #unstored = new Map(); // what the browser refused to keep: it is full, or keeps nothing for local files

  /** `onChange` is called when another tab may have changed something. */
  constructor(name, onChange) {
    this.name = name;
    addEventListener("storage", onChange);
    addEventListener("pageshow", ({ persisted }) => persisted && onChange());
    addEventListener("beforeunload", (event) => this.isUnsaved && event.preventDefault());
  }

  get(key) {
    return this.#read(`${this.name}\n${key}`);
  }

  /** Those that have a decision. */
  keys() {
    const names = new Set(this.#unstored.keys());
    try {
      for (const name of Object.keys(localStorage)) names.add(name);
    } catch {
      // The browser keeps nothing, so all are among the unstored.
    }
    const own = [...names].filter((name) => name.startsWith(`${this.name}\n`) && this.#read(name) !== undefined);
    return own.map((name) => name.slice(this.name.length + 1));
  }

  /** `undefined` takes the decision back. */
  set(key, value) {
    this.#write(`${this.name}\n${key}`, value);
    this.#write(`${this.name} unsaved`, true);
  }

  /** Whether anything has changed since the last `save`, in any tab or on an earlier visit. */
  get isUnsaved() {
    return this.#read(`${this.name} unsaved`) === true;
  }

  save(fileName, text, type) {
    const href = URL.createObjectURL(new Blob([text], { type }));
    Object.assign(document.createElement("a"), { href, download: fileName }).click();
    this.#write(`${this.name} unsaved`, undefined);
  }

  /** Earlier pages kept all their decisions under the bare name. Take those that are new since the last visit. */
  adopt(entriesOf) {
    const [now, before] = [this.name, `${this.name} adopted`].map((key) => this.#read(key));
    if (!now || JSON.stringify(now) === JSON.stringify(before)) return;
    const [entries, known] = [now, before].map((kept) => new Map(kept ? entriesOf(kept) : []));
    for (const key of new Set([...entries.keys(), ...known.keys()])) {
      if (JSON.stringify(entries.get(key)) !== JSON.stringify(known.get(key))) this.set(key, entries.get(key));
    }
    if (!this.#unstored.size) this.#write(`${this.name} adopted`, now);
  }

  /** For the page's header. */
  get status() {
    if (!this.isUnsaved) return "";
    return this.#unstored.size ? ", not saved, and this browser cannot keep them" : ", not saved";
  }

  #read(key) {
    if (this.#unstored.has(key)) return this.#unstored.get(key);
    try {
      return JSON.parse(localStorage.getItem(key)) ?? undefined;
    } catch {
      return undefined;
    }
  }

  #write(key, value) {
    try {
      if (value === undefined) localStorage.removeItem(key);
      else localStorage.setItem(key, JSON.stringify(value));
      this.#unstored.delete(key);
    } catch {
      this.#unstored.set(key, value);
    }
  }
}

/** Whether most of an element shows between the page's header and footer, or it fills most of that space. */
function isInSight(node) {
  const edge = (selector, side) => document.querySelector(selector)?.getBoundingClientRect()[side];
  const [top, bottom] = [Math.max(edge("header", "bottom"), 0), Math.min(edge("footer", "top") ?? Infinity, innerHeight)];
  const box = node.getBoundingClientRect();
  return Math.min(box.bottom, bottom) - Math.max(box.top, top) > 0.7 * Math.min(box.height, bottom - top);
}
