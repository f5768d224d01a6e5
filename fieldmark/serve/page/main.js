// Starting the page: its token, and which screen shows.

import { counted, fill } from "./dom.js";
import { announce, dismiss, submits } from "./lessons.js";
import { call, learnModel, model } from "./server.js";
import { isFaq, noun } from "./terms.js";

const byId = (id) => document.getElementById(id);
const links = [...document.querySelectorAll("nav a")];
const screens = new Map(); // by name, what loads each one's content again

/** A screen is built once, so what was typed or chosen on it stays while another shows. */
async function navigate() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) history.replaceState(null, "", "#ask"); // so that it is in no bookmark or screenshot
  if (!(token && (await unlock(token))) && !model.isUnlocked) await unlock();
  const current = links.find((link) => link.hash === location.hash && !link.hidden) ?? links[0];
  const name = current.hash.slice(1);
  for (const link of links) {
    link.ariaCurrent = link === current ? "page" : null;
    byId(link.hash.slice(1)).hidden = link !== current;
  }
  if (!screens.has(name)) {
    const file = name === "ask" ? `ask_${model.kind}` : name;
    screens.set(name, import(`./${file}.js`).then(({ mount }) => mount(byId(name))));
  }
  (await screens.get(name))?.();
}

async function unlock(token) {
  const isUnlocked = await learnModel(token);
  byId("unlock").hidden = isUnlocked;
  for (const link of links.slice(1)) link.hidden = !model.isUnlocked || (link.hash === "#inbox" && !isFaq());
  if (isUnlocked) describe(model);
  return isUnlocked;
}

function describe({ name, rows, lessons }) {
  document.title = `${name} · Fieldmark`;
  fill(byId("about"), `${name} · ${counted(rows, noun())} · ${counted(lessons, "lesson")}`);
}

const go = () => navigate().catch((error) => announce(error.message, { failed: true }));

byId("unlock").onsubmit = submits(async () => {
  if (!(await unlock(byId("token").value.trim().split("token=").at(-1)))) throw new Error("That is not this server's token.");
  byId("token").value = "";
  await navigate();
});
addEventListener("locked", () => (byId("unlock").hidden = false)); // the server was started again, with a new token
addEventListener("taught", () => unlock().catch(() => {}));
addEventListener("hashchange", () => (dismiss(), go()));
go();
