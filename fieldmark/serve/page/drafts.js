// What is typed stays until it is sent. Each tab has its own drafts, and a new tab starts from the latest of any.

const PREFIX = "fieldmark draft\n";
const inMemory = new Map(); // in case the browser keeps nothing

/** Does `action` on each store that the browser allows, and returns what they gave. */
function inStores(action) {
  return ["sessionStorage", "localStorage"].map((name) => {
    try {
      return action(window[name]);
    } catch {
      return null;
    }
  });
}

export function recall(key) {
  const [own, shared] = inStores((store) => store.getItem(PREFIX + key));
  return inMemory.get(key) ?? own ?? shared ?? "";
}

/** The latest of any tab. */
export const recallShared = (key) => inStores((store) => store.getItem(PREFIX + key))[1] ?? recall(key);

export function keep(key, value) {
  inMemory.set(key, value);
  inStores((store) => store.setItem(PREFIX + key, value));
}

/** Another tab's different text under the same key stays. */
export function discard(key) {
  const value = recall(key);
  inMemory.delete(key);
  inStores((store) => store.getItem(PREFIX + key) === value && store.removeItem(PREFIX + key));
}

/** Makes a field remember its text. */
export function drafted(field, key, fallback = "") {
  field.dir = "auto";
  field.value = recall(key) || fallback;
  if (recall(key)) keep(key, field.value);
  field.addEventListener("input", () => keep(key, field.value));
  return field;
}
