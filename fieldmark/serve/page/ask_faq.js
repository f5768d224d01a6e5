// The Ask screen of an FAQ.

import { answerText, choose } from "./chooser.js";
import { actions, card, fill, h, labelled, note, percent, short, tag, text } from "./dom.js";
import { drafted } from "./drafts.js";
import { button, submits, teach } from "./lessons.js";
import { call, model } from "./server.js";
import { NO_ANSWER, labelText } from "./terms.js";
import { marked, sureness, voters } from "./why.js";

export function mount(section) {
  const result = h("div", { "aria-live": "polite" });
  const field = drafted(h("textarea", { rows: 2, required: true }), "question");
  const form = h(
    "form.panel",
    { onsubmit: submits(() => ask(field.value)) },
    labelled("Your question", field),
    actions(h("button.primary", "Ask"), h("span.note", "Enter asks. Shift+Enter starts a new line.")),
  );
  field.onkeydown = (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) event.preventDefault(), form.requestSubmit();
  };
  fill(section, form, result);

  async function ask(question, before) {
    const record = await call("ask", { question, evidence: 5, words: question.length <= model.longest_with_words });
    fill(result, card(decision(record, before), record.evidence && !record.error && [corrections(record), reasons(record)]));
    if (before) result.firstChild.focus();
  }

  function corrections(record) {
    const { question, runner_up: rival } = record;
    const again = () => ask(question, record);
    const send = ({ fields, words, isNew }) =>
      teach("teach", { rows: [{ question, ...fields }], new_labels: isNew }, `“${short(question)}” now gets: ${words}`, again);
    const offer = (label, words) => button(words, async () => (await send({ fields: { label }, words }), await again()));
    return actions(
      h("b", "This should be…"),
      record.no_answer && offer(record.label, answerText(record, 50)),
      rival && offer(rival.label, answerText(rival, 50)),
      offer(model.out_of_scope, NO_ANSWER),
      button("Another answer…", () => choose(question, async (choice) => (await send(choice), again), record.labels.map(({ label }) => label))),
    );
  }
}

function decision(record, before) {
  const earlier = before && note("Before: ", text(before.labels.map((own) => answerText(own)).join(" + ") || "no answer"));
  if (record.error) return [h("h3", "No answer"), h("p", "The model cannot read this text. It may be in a language or script that the model does not know.")];
  const advice = model.threshold > 0 && `It answers when it is at least ${percent(model.threshold)} sure.`;
  if (record.no_answer) {
    const guess = record.answer && h("p", "Its best guess was: ", text(answerText(record)));
    return [h("h3", "No answer"), earlier, guess, sureness("How sure", record.score, advice)];
  }
  const characters = [...record.question];
  const isInParts = new Set(record.labels.map(({ span }) => String(span))).size > 1;
  return record.labels.map((own, place) => [
    isInParts && note("For “", text(short(characters.slice(...own.span).join(""), 120)), "”:"),
    h(own.answer.length > 160 ? "h3.text.long" : "h3.text", own.answer),
    own.label !== own.answer && h("p", tag(labelText(own.label))),
    Object.entries(own.details ?? {}).map(([name, value]) => note(text(`${name}: ${value}`))),
    !place && earlier,
    sureness("How sure", own.score, !place && advice),
  ]);
}

function reasons(record) {
  const { objection, declined, words, read_as: readAs } = record;
  const plain = (message) => message.toLowerCase().split(/\s+/).join(" ");
  const isStored = [objection, ...record.evidence].some((row) => row && plain(row.question) === plain(record.question));
  return [
    declined?.map(({ label }) => h("p", "The message says that it does not want this: ", text(labelText(label)))),
    !isStored && objection && h("p", `It is like a stored example that should get no answer, which made the model ${percent(objection.weight)} less sure: `, text(`“${short(objection.question, 200)}”`)),
    isStored && h("p", "This very question is a stored example, so that example decides."),
    !isStored && words?.length > 0 && [
      h("h4", "The words that decided"),
      marked(record.question, words),
      note(
        `Orange words speak for ${["its best guess", "this answer"][record.labels.length] ?? "the first answer"}, and blue underlined ones against it.`,
        readAs && text(` With typos mended and other parts set aside, the model compared this: “${short(readAs, 200)}”`),
      ),
    ],
    h("h4", "Who voted"),
    note("The stored examples most like the question each vote for their own answer. A closer one has more weight."),
    voters(record.evidence, (row) => text(short(row.question, 300)), "Votes for"),
  ];
}
