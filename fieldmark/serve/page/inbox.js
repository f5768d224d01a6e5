// The Inbox screen: messages that got no answer, in groups.

import { answerText, choose } from "./chooser.js";
import { actions, card, counted, fill, h, note, short, text } from "./dom.js";
import { discard, keep, recall } from "./drafts.js";
import { announce, button, forget, teach } from "./lessons.js";
import { drawList } from "./lists.js";
import { call, model } from "./server.js";
import { NO_ANSWER } from "./terms.js";

const GROUPS = 30; // at a time
const FIRST = 6; // of a group's messages
const MOST = 200;

export function mount(section) {
  if (!model.keep_days) {
    const advice = ["To collect the messages that get no answer, start the server with ", h("code", "--inbox"), "."];
    return void fill(section, h("h2", "Inbox"), h("p", "This server stores no messages. ", advice));
  }
  const list = h("div");
  const intro = `Messages that got no answer, with similar ones together. Each is kept for ${counted(model.keep_days, "day")}.`;
  fill(section, h("h2", "Inbox"), h("div.bar", h("p.grows", intro), button("Look again", show)), list);

  function show() {
    let inbox;
    return drawList(list, {
      waiting: "Grouping the messages…",
      async fetchPage(offset) {
        inbox ??= await call("inbox");
        return { total: inbox.groups.length, items: inbox.groups.slice(offset, offset + GROUPS) };
      },
      draw: (each) => group(each, show),
      heading(total) {
        const aside = Object.values(inbox.set_aside).reduce((sum, count) => sum + count, 0);
        return [
          total ? `${counted(total, "group")}, the most asked first.` : "Nothing is waiting.",
          inbox.answered > 0 && ` Answered by now: ${counted(inbox.answered, "message")}.`,
          aside > 0 && ` Out of scope or unreadable: ${counted(aside, "message")}.`,
        ];
      },
    });
  }
  return show;
}

/** The browser remembers an unticked message by a number, and never by its text. */
function tick(question) {
  const key = `unticked\n${[...question].reduce((hash, char) => (31 * hash + char.codePointAt(0)) >>> 0, 0)}`;
  return h("input", { type: "checkbox", checked: !recall(key), onchange: ({ target }) => (target.checked ? discard(key) : keep(key, "yes")) });
}

/** Only messages that a person can see, and has left ticked, are taught. */
function group({ size, label, answer, messages }, redraw) {
  const lines = h("ul.plain");
  const boxes = new Map();
  const more = h("button", { onclick: () => reveal(MOST) }, `Show ${Math.min(messages.length, MOST) - FIRST} more`);

  function reveal(count) {
    const added = messages.slice(boxes.size, count).map(({ question, times }) => {
      boxes.set(question, tick(question));
      return h("li", h("label.tick", boxes.get(question), text(short(question, 600)), times > 1 && h("span.note", `×${times}`)));
    });
    lines.append(...added);
    more.hidden = boxes.size >= Math.min(messages.length, MOST);
    if (count === MOST) added[0].querySelector("input").focus();
  }

  /** Wraps what a button does with the ticked messages. */
  const withTicked = (work) => () => {
    const ticked = [...boxes].filter(([, box]) => box.checked).map(([question]) => ({ question }));
    return ticked.length ? work(ticked) : announce("Tick at least one message first.", { failed: true });
  };

  function settle(rows, words) {
    const done = new Set(rows.map(({ question }) => question));
    const left = messages.filter(({ question }) => !done.has(question));
    const settled = card(h("p", text(words)));
    const rest = left.length > 0 && group({ size: left.reduce((sum, { times }) => sum + times, 0), label, answer, messages: left }, redraw);
    settled.classList.add("settled");
    fill(node, settled, rest);
    settled.focus();
  }

  async function send(rows, { fields, words, isNew }) {
    const said = `${counted(rows.length, "message")} now ${rows.length === 1 ? "gets" : "get"}: ${words}`;
    await teach("teach", { rows: rows.map((row) => ({ ...row, ...fields })), new_labels: isNew }, said, redraw);
    return () => settle(rows, said);
  }

  const offer = (words, choice) => button(words, withTicked(async (rows) => (await send(rows, choice))()));
  const likely = label && answerText({ label, answer }, 70);
  const erase = async (rows) => (await forget(rows, counted(rows.length, "ticked message"))) && settle(rows, "Forgotten.");
  const node = h(
    "div",
    card(
      h("h3", label ? "Perhaps a new wording of a known answer" : "Perhaps a new topic", " ", h("span.note", `asked ${counted(size, "time")}`)),
      lines,
      h("div", more),
      actions(
        h("b", "The ticked messages should get…"),
        label && offer(likely, { fields: { label }, words: likely }),
        button("An answer, old or new…", withTicked((rows) => choose(messages[0].question, (choice) => send(rows, choice)))),
        offer(NO_ANSWER, { fields: { label: model.out_of_scope }, words: NO_ANSWER }),
        button("Forget them", withTicked(erase), "button.danger"),
      ),
    ),
  );
  reveal(FIRST);
  return node;
}
