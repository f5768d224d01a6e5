// The Ask screen of a model of photos.

import { choose } from "./chooser.js";
import { actions, card, fileName, fill, h, labelled, note, percent, short, text } from "./dom.js";
import { attempt, button, teach } from "./lessons.js";
import { call } from "./server.js";
import { sureness } from "./why.js";

export function mount(section) {
  const result = h("div", { "aria-live": "polite" });
  const take = ([file]) => file && attempt(zone, () => explain(file));
  const input = h("input", { type: "file", accept: "image/*", onchange: () => take(input.files) });
  const zone = h("div.panel.drop", labelled("Choose a photo, or drop or paste one here", input));
  fill(section, zone, result);
  document.ondragover = (event) => void (event.dataTransfer.types.includes("Files") && event.preventDefault());
  document.ondrop = (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault(); // or the browser would leave the page to show the file
    location.hash = "ask";
    take(event.dataTransfer.files);
  };
  document.onpaste = (event) => void (section.hidden || take(event.clipboardData.files));

  async function explain(file, before) {
    const record = await call("explain?pictures=true&evidence=4", file);
    fill(
      result,
      card(
        note(text(file.name)),
        h("h3.text", record.class),
        before && note("Before: ", text(before.class)),
        sureness("Its share of the vote", record.probability),
        record.doubtful && h("p.alarm", `Do not rely on this${record.doubts ? `: ${record.doubts.join("; ").replaceAll("cell ", "part ")}` : ""}.`),
        record.pictures && [corrections(file, record), reasons(record)],
      ),
    );
    if (before) result.firstChild.focus();
  }

  function corrections(file, record) {
    const again = () => explain(file, record);
    async function send({ fields, words, isNew }) {
      const rows = [{ image: await inBase64(file), name: short(file.name, 200), ...fields }];
      await teach("teach", { rows, new_labels: isNew }, `${short(file.name)} is now stored as ${words}.`, again);
    }
    const offer = (label) => button(short(label), async () => (await send({ fields: { label }, words: label }), await again()));
    return actions(
      h("b", "This should be…"),
      record.doubtful && offer(record.class),
      offer(record.runner_up),
      button("Another class…", () => choose(file.name, async (choice) => (await send(choice), again))),
    );
  }
}

function reasons(record) {
  const { picture, heat, heat_note: heatNote, region_rows: rows, crops, colours } = record.pictures;
  const figure = (src, caption) => h("figure", h("img", { src, alt: "" }), h("figcaption", caption));
  const crop = ({ number, other, name }, voter) => {
    const caption = voter ? [text(voter.class), record.evidence_decides && `, ${percent(voter.weight)}`] : "this photo";
    return h(other ? "figure.small.other" : "figure.small", { title: fileName(name) }, h("img", { src: crops[number], alt: "" }), h("figcaption", caption));
  };
  return [
    record.phrases.length > 0 && h("p.text", record.sentence),
    h("div.pair", figure(picture, "The regions that decided, in outline."), figure(heat, heatNote)),
    note(
      record.evidence_decides
        ? "Each region is compared with the same kind of part in the stored photos. The closest of those vote for their own class, each with the weight shown."
        : "Your own classifier decided. These stored photos only look alike.",
    ),
    rows.map(([, own], place) => {
      const { cell, name, weight, evidence } = record.regions[place];
      const heading = `Part ${cell}${name ? ` (${name})` : ""}${record.evidence_decides ? `: ${percent(weight)} of the vote` : ""}`;
      return [h("h4.region", { "--colour": colours[place] }, heading), h("div.row", own.map((each, i) => crop(each, evidence[i - 1])))];
    }),
  ];
}

function inBase64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",").at(-1));
    reader.onerror = () => reject(new Error("The photo can no longer be read. Choose it again."));
    reader.readAsDataURL(file);
  });
}
