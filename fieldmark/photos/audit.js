// Takes a choice for each photo, and saves them all as the sheet that `fieldmark audit --apply` reads.

const data = JSON.parse(document.querySelector("#data").textContent);
const menus = [...document.querySelectorAll("[data-photo]")];
const work = new KeptWork(`fieldmark audit ${data.name}`, drawChoices);

const keyOf = ([image, name, fingerprint]) => JSON.stringify([image, name, fingerprint]);
const choiceOf = (photo) => work.get(keyOf(photo)) ?? (photo[3] ? "keep" : "leave out");

/** A page of many classes would be slow to open if every menu listed them from the start. */
function listClasses(menu) {
  const listed = new Set([...menu.options].map(({ value }) => value)).add(`move ${data.photos[menu.dataset.photo][1]}`);
  for (const name of data.classes) if (!listed.has(`move ${name}`)) menu.add(new Option(`Move to ${name}`, `move ${name}`));
}

function drawChoices() {
  const choices = data.photos.map(choiceOf);
  for (const menu of menus) {
    const choice = choices[menu.dataset.photo];
    if (choice.startsWith("move ") || data.classes.length < 20) listClasses(menu);
    menu.value = choice;
    menu.classList.toggle("changed", choice !== "keep");
    menu.classList.toggle("left-out", choice === "leave out");
  }
  const count = (start) => choices.filter((choice) => choice.startsWith(start)).length;
  document.querySelector("#progress").textContent = `${count("move")} to move, ${count("leave")} to leave out${work.status}`;
}

/** The apostrophe keeps a spreadsheet from running a name as a formula. */
const cell = (text) => `"${text.replace(/^(?='*[=+\-@\t\r])/, "'").replaceAll('"', '""')}"`;

document.querySelector("#save").addEventListener("click", () => {
  const rows = data.photos.map((photo) => {
    const [[image, name, fingerprint], choice] = [photo, choiceOf(photo)];
    const corrected = choice.startsWith("move ") ? choice.slice("move ".length) : "";
    return [image, name, corrected, choice === "leave out" ? "yes" : "", fingerprint].map(cell).join(",");
  });
  work.save(data.file, `\ufeffimage,class,corrected_class,leave_out,fingerprint\n${rows.join("\n")}\n`, "text/csv");
  drawChoices();
});

for (const menu of menus) {
  for (const event of ["focus", "pointerdown"]) menu.addEventListener(event, () => listClasses(menu));
  menu.addEventListener("change", () => {
    work.set(keyOf(data.photos[menu.dataset.photo]), menu.value);
    drawChoices();
  });
}
drawChoices();
