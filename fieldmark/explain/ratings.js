// Takes one person's votes, keeps them in the browser between visits, and saves them for `fieldmark rate --votes`.

const form = document.querySelector("#votes");
const questions = [...form.querySelectorAll("fieldset")];
const storageKey = `fieldmark votes ${questions[0].dataset.item} ${questions.length}`;
let current = 0;
let isAtRisk = false; // votes that are in neither the browser's storage nor a file

const votes = () => Object.fromEntries(new FormData(form));

function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined; // some browsers keep nothing for a local file
  }
}

function moveTo(place) {
  questions[current].classList.remove("current");
  current = Math.max(0, Math.min(place, questions.length - 1));
  questions[current].classList.add("current");
  document.querySelector("#progress").textContent = `${Object.keys(votes()).length} of ${questions.length} answered`;
}

function reveal() {
  questions[current].closest("article").scrollIntoView({ block: "nearest" });
}

function keep() {
  isAtRisk = !withStorage((storage) => (storage.setItem(storageKey, JSON.stringify(votes())), true));
}

form.addEventListener("change", ({ target }) => {
  keep();
  moveTo(questions.indexOf(target.closest("fieldset")) + 1);
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const answer = [...questions[current].elements].find(({ dataset }) => dataset.key === event.key.toLowerCase());
  const step = answer ? 1 : { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  if (answer) {
    answer.checked = true;
    keep();
  }
  moveTo(current + step);
  reveal();
});

document.addEventListener("click", ({ target }) => {
  target.closest(".photo")?.closest("article").classList.toggle("enlarged");
});

document.querySelector("#save").addEventListener("click", ({ target }) => {
  const lines = ["item,vote", ...Object.entries(votes()).map((pair) => pair.join(","))];
  const href = URL.createObjectURL(new Blob([`${lines.join("\n")}\n`], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: target.dataset.name }).click();
  isAtRisk = false;
});

document.querySelector("#clear").addEventListener("click", () => {
  if (!confirm("Clear all votes on this page? Those in a saved file stay.")) return;
  form.reset();
  keep();
  moveTo(0);
  reveal();
});

addEventListener("beforeunload", (event) => isAtRisk && event.preventDefault());

const kept = withStorage((storage) => JSON.parse(storage.getItem(storageKey))) ?? {};
for (const input of form.querySelectorAll("input")) input.checked = kept[input.name] === input.value;
moveTo(questions.findIndex(({ dataset }) => !(dataset.item in kept)));
if (current) reveal();
