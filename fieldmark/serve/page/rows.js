// A stored row's card, on which it is relabelled, confirmed or forgotten, and an FAQ's answer is edited.

import { answerText, choose } from "./chooser.js";
import { actions, card, fileName, fill, h, labelled, note, percent, short, tag, text } from "./dom.js";
import { discard, drafted, recall } from "./drafts.js";
import { button, forget, submits, teach } from "./lessons.js";
import { model } from "./server.js";
import { NO_ANSWER, isFaq, isOfPhotos, labelText, reference, rowText } from "./terms.js";

/** A suspect has a `suggested_label`. `redraw` loads the list again. */
export function rowCard(row, redraw) {
  const node = card();
  const name = `“${short(rowText(row))}”`;

  /** The card stays where it is, so that nothing moves under the pointer. */
  function settle(words, isErased = false) {
    node.classList.add("settled");
    fill(node, !isErased && subject(row), h("p", text(words))).focus();
  }

  async function send({ fields, words, isNew }) {
    const body = { rows: [{ ...reference(row), ...fields }], new_labels: isNew, confirm: true };
    await teach("teach", body, `${name} is now stored as: ${words}`, redraw);
    return () => settle(`Now stored as: ${words}`);
  }

  const offer = (caption, label, words = labelText(label)) => button(caption, async () => (await send({ fields: { label }, words }))());
  const suggested = row.suggested_label ?? row.label;
  const suggestion = isFaq() ? answerText({ label: suggested, answer: row.suggested_answer }, 70) : labelText(suggested);
  const editor = isFaq() && !row.out_of_scope && !row.labels && answerEditor(row, redraw);
  const corrections = model.can_teach && [
    suggested !== row.label && offer(`Change to: ${suggestion}`, suggested, suggestion),
    "suspicion" in row && offer("It is right as it is", row.label),
    model.kind === "qa"
      ? suggested === row.label && offer(`Change to: ${labelText(1 - row.label)}`, 1 - row.label)
      : button(isFaq() ? "Give it another answer…" : "Another class…", () => choose(rowText(row), send, row.labels)),
    editor && h("button", { onclick: editor.open }, "Edit the answer"),
  ];
  const erase = async () => (await forget([reference(row)], name)) && settle("Forgotten.", true);
  return fill(node, subject(row), stored(row), doubts(row), editor?.form, actions(corrections, button("Forget", erase, "button.danger")));
}

function subject(row) {
  if (isOfPhotos()) return [h("img", { src: row.picture, alt: "" }), note(text(fileName(row.image)))];
  return h("p", h("b.text", short(row.question, 2000)));
}

function stored(row) {
  const hasAnswer = row.answer && row.answer !== row.label && !row.out_of_scope;
  const label = row.out_of_scope ? NO_ANSWER : labelText(row.label);
  const isOnlyAnswer = isFaq() && row.answer === row.label && !row.out_of_scope && !row.labels;
  return [
    (hasAnswer || isOnlyAnswer) && h("p.text", short(row.answer, 600)),
    h("p", !isOnlyAnswer && tag(label), " ", row.taught && tag("taught", "good")),
  ];
}

function doubts({ suspicion, label, suggested_label: suggested, disagreeing = [] }) {
  if (suspicion === undefined) return [];
  if (isOfPhotos()) return h("p.alarm", `The other photos give ${percent(suspicion)} of their vote to other classes.`);
  const lines = disagreeing.map((other) => h("li", text(short(rowText(other), 200)), " ", tag(labelText(other.label))));
  return [
    h("p.alarm", suggested === label ? "Nearly the same example is stored differently." : ["It reads more like: ", text(labelText(suggested))]),
    lines.length > 0 && [note("Similar examples that are stored differently:"), h("ul", lines)],
  ];
}

const editors = new Map(); // by label, the one that holds its unsaved edit

/** An edit that was left unsaved opens again, on the first row that has that answer. */
function answerEditor({ label, answer }, redraw) {
  const key = `answer\n${label}`;
  const field = drafted(h("textarea", { rows: 4, required: true }), key, answer);

  function show() {
    if (editors.has(label)) editors.get(label).hidden = true;
    editors.set(label, form);
    field.value = recall(key) || answer;
    form.hidden = false;
  }

  async function save() {
    await teach("answer", { label, answer: field.value }, `Every example of that answer now gets: ${short(field.value)}`, redraw);
    discard(key);
    await redraw();
  }

  const drop = () => (discard(key), (form.hidden = true), form.closest("article").focus());
  const form = h(
    "form.panel",
    { hidden: true, onsubmit: submits(save) },
    labelled("The answer's text. It changes for every example that has this answer.", field),
    actions(h("button.primary", "Save the answer"), h("button", { type: "button", onclick: drop }, "Discard this edit")),
  );
  queueMicrotask(() => recall(key) && !editors.get(label)?.isConnected && show());
  return { form, open: () => (show(), field.focus()) };
}
