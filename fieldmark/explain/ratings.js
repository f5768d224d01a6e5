// Takes one person's votes, keeps them in the browser between visits, and saves them for `fieldmark rate --votes`.

const form = document.querySelector("#votes");
const questions = [...form.querySelectorAll("fieldset")];
const work = new KeptWork(`fieldmark votes ${questions[0].dataset.item} ${questions.length}`, drawVotes);
let current = 0;

const votes = () => questions.map(({ dataset }) => [dataset.item, work.get(dataset.item)]).filter(([, vote]) => vote);

function drawVotes() {
  const cast = new Map(votes());
  for (const input of form.querySelectorAll("input")) input.checked = cast.get(input.name) === input.value;
  document.querySelector("#progress").textContent = `${cast.size} of ${questions.length} answered${work.status}`;
}

function moveTo(place) {
  questions[current].classList.remove("current");
  current = Math.max(0, Math.min(place, questions.length - 1));
  questions[current].classList.add("current");
}

function vote({ name, value }) {
  work.set(name, value);
  drawVotes();
}

/** The keys answer the current question, so when it is scrolled out of sight, the first in sight takes its place. */
function followScroll() {
  if (isInSight(questions[current])) return;
  const card = [...form.children].find(isInSight);
  const question = card && [...card.querySelectorAll("fieldset")].find(isInSight);
  if (question) moveTo(questions.indexOf(question));
}

function reveal() {
  questions[current].closest("article").scrollIntoView({ block: "nearest" });
  if (!isInSight(questions[current])) questions[current].scrollIntoView({ block: "center" });
}

form.addEventListener("change", ({ target }) => {
  vote(target);
  moveTo(questions.indexOf(target.closest("fieldset")) + 1);
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  followScroll();
  const answer = [...questions[current].elements].find(({ dataset }) => dataset.key === event.key.toLowerCase());
  const step = answer ? 1 : { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  if (answer && !isInSight(questions[current])) return reveal();
  if (answer) vote(answer);
  moveTo(current + step);
  reveal();
});

document.addEventListener("click", ({ target }) => {
  target.closest(".photo")?.closest("article").classList.toggle("enlarged");
});

document.querySelector("#save").addEventListener("click", ({ target }) => {
  const lines = ["item,vote", ...votes().map((pair) => pair.join(","))];
  work.save(target.dataset.name, `${lines.join("\n")}\n`, "text/csv");
  drawVotes();
});

document.querySelector("#clear").addEventListener("click", () => {
  if (!confirm("Clear all votes on this page? Those in a saved file stay.")) return;
  for (const [item] of votes()) work.set(item, undefined);
  drawVotes();
  moveTo(0);
  reveal();
});

addEventListener("scroll", followScroll);

work.adopt(Object.entries);
history.scrollRestoration = "manual";
drawVotes();
moveTo(questions.findIndex(({ dataset }) => !work.get(dataset.item)));
if (current) reveal();
