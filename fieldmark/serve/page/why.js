// The reasons for a decision on text: how sure it is, the words that decided, and who voted.

import { h, note, percent, tag, text } from "./dom.js";
import { labelText } from "./terms.js";

const NOTABLE = 0.25; // of the largest effect

export function sureness(words, score, advice) {
  return h("p.bar", h("span", `${words}: `, h("b", percent(score))), h("meter", { value: score, "aria-hidden": true }), advice && h("span.note", advice));
}

/** The text with its deciding words marked. The server counts characters, and JavaScript's strings do not. */
export function marked(message, words) {
  const largest = Math.max(0.5, ...words.map(({ effect }) => Math.abs(effect)));
  const characters = [...message];
  const pieces = [];
  let end = 0;
  for (const { span, effect } of words.toSorted((a, b) => a.span[0] - b.span[0])) {
    if (Math.abs(effect) < NOTABLE * largest) continue;
    const word = characters.slice(...span).join("");
    pieces.push(characters.slice(end, span[0]).join(""), h(effect > 0 ? "mark" : "mark.against", { "--strength": 0.15 + (0.65 * Math.abs(effect)) / largest }, word));
    end = span[1];
  }
  return h("p.text.answer", pieces, characters.slice(end).join(""));
}

/** `describe` gives what a voter says. */
export function voters(rows, describe, heading) {
  const line = (row) =>
    h(
      "tr",
      h("td", "weight" in row ? percent(row.weight) : "none"),
      h("td", describe(row), " ", row.taught && tag("taught", "good"), row.by_answer > row.weight / 2 && tag("its answer is like the question")),
      h("td", text(labelText(row.label))),
    );
  const rest = 1 - rows.reduce((sum, row) => sum + (row.weight ?? 1), 0);
  return [
    h("table", h("tr", h("th", "Weight"), h("th", "Stored example"), h("th", heading)), rows.map(line)),
    rest >= 0.005 && note(`Other examples cast the remaining ${percent(rest)}.`),
  ];
}
