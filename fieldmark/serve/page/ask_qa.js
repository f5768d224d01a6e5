// The Ask screen of a model that ranks candidate answers.

import { actions, card, fill, h, labelled, note, percent, short, text } from "./dom.js";
import { drafted } from "./drafts.js";
import { button, submits, teach } from "./lessons.js";
import { call, model } from "./server.js";
import { labelText } from "./terms.js";
import { marked, sureness, voters } from "./why.js";

export function mount(section) {
  const result = h("div", { "aria-live": "polite" });
  const question = drafted(h("textarea", { rows: 1, required: true }), "question");
  const answers = drafted(h("textarea", { rows: 4, required: true }), "answers");
  const submit = () => rank(question.value, answers.value.split("\n").filter((line) => line.trim()));
  const form = h(
    "form.panel",
    { onsubmit: submits(submit) },
    labelled("Your question", question),
    labelled("Possible answers, one on each line", answers),
    actions(h("button.primary", "Rank them")),
  );
  fill(section, form, result);

  async function rank(question, answers, before) {
    const length = answers.reduce((sum, answer) => sum + question.length + answer.length, 0);
    const records = await call("rank", { question, answers, words: length <= model.longest_with_words });
    const again = (record) => () => rank(question, answers, { records, row: record.row });
    const cards = records.map((record) => candidate(record, before?.records.find(({ row }) => row === record.row), again(record)));
    const legend = model.isUnlocked && note("Orange words make an answer look correct, and blue underlined ones make it look wrong.");
    fill(result, legend, cards);
    cards[records.findIndex(({ row }) => row === before?.row)]?.focus();
  }
}

function candidate(record, before, again) {
  const { question, answer, evidence, words = [] } = record;
  if (record.error) return card(h("p.text.answer", answer), h("p", "The model cannot read this text."));
  const offer = (label) =>
    button(labelText(label), async () => {
      await teach("teach", { rows: [{ question, answer, label }] }, `“${short(answer)}” is ${labelText(label)}.`, again);
      await again();
    });
  const describe = (row) => [note(text(short(row.question, 200))), text(short(row.answer, 300))];
  const method = model.can_teach
    ? "Stored examples that look alike to the model vote on whether this is correct. They can be on other subjects: what they share is how the answer fits its question."
    : "These stored examples look alike to the model, but have no part in its score.";
  return card(
    note(`Place ${record.rank}`),
    marked(answer, words),
    sureness("How sure it is that this is correct", record.score, before && `Before: ${percent(before.score)}, in place ${before.rank}`),
    evidence && h("details", { open: record.rank === 1 }, h("summary", model.can_teach ? "Who voted" : "Similar examples"), note(method), voters(evidence, describe, "Stored as")),
    model.can_teach && actions(h("b", "This should be…"), offer(1), offer(0)),
  );
}
