// Narrows a page's cards by class, tag and words, and enlarges a photo on a click. The page reads without it.

const form = document.querySelector("#filters");
const cards = [...document.querySelectorAll("article")].map((element) => ({
  element,
  classes: JSON.parse(element.dataset.classes),
  tags: JSON.parse(element.dataset.tags),
  text: element.textContent.toLowerCase(),
}));

function filter() {
  const { class: name, tag, search } = Object.fromEntries(new FormData(form));
  const words = search.toLowerCase().split(/\s+/);
  let shown = 0;
  for (const { element, classes, tags, text } of cards) {
    const matches =
      (!name || classes.includes(name)) && (!tag || tags.includes(tag)) && words.every((word) => text.includes(word));
    element.hidden = !matches;
    shown += matches;
  }
  document.querySelector("#shown").value = shown < cards.length ? `${shown} of ${cards.length} shown` : "";
  scrollTo(0, 0);
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("click", ({ target }) => {
  target.closest(".photo")?.closest("article").classList.toggle("enlarged");
});
