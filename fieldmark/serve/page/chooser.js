// The dialog in which a person picks an answer or a class, or writes a new one.

import { actions, counted, dialog, fill, h, labelled, note, short, text } from "./dom.js";
import { discard, drafted } from "./drafts.js";
import { model, query } from "./server.js";
import { NO_ANSWER, isFaq, labelText, noun } from "./terms.js";

/** What an answer is called in a list: its text, and its name if it has one. */
export function answerText({ label, answer }, most = 140) {
  return answer && answer !== label ? short(answer, most) : labelText(label);
}

/**
 * Calls `use` with the fields that the taught rows get, and the words for that choice. If it fails, the dialog stays
 * open and says why. `subject` is what is being labelled, and `several` its labels if it has more than one.
 * A new answer's draft belongs to the screen: a group's messages can change, and no message is to stay in the browser.
 */
export function choose(subject, use, several = []) {
  const keys = ["search", "name", "answer"].map((field) => `choose ${field}\n${document.querySelector("main > section:not([hidden])").id}`);
  const chosen = new Set(several.length > 1 ? several : []);
  return dialog(isFaq() ? "Which answer should it get?" : "Which class is it?", (close) => {
    const [list, fault] = [h("div.choices"), h("p.alarm.text", { role: "alert" })];
    let [isSaving, latest] = [false, 0];

    async function pick(fields, words, isNew = false) {
      if (isSaving) return;
      isSaving = true;
      try {
        const then = await use({ fields, words, isNew });
        (isNew ? keys : keys.slice(0, 1)).forEach(discard);
        close(then);
      } catch (error) {
        fill(fault, error.message);
      }
      isSaving = false;
    }

    async function find() {
      const turn = ++latest;
      const found = await query("labels", { search: search.value }).catch((error) => void fill(fault, error.message));
      if (!found || turn !== latest) return;
      const rest = found.total - found.rows.length;
      const choices = found.rows.map((each) => {
        const name = each.answer && each.answer !== each.label ? `${labelText(each.label)} · ` : "";
        const onclick = ({ currentTarget }) => (isSeveral.checked ? toggle(each.label, currentTarget) : pick({ label: each.label }, answerText(each, 70)));
        return h("button", { onclick, ariaPressed: isSeveral.checked ? String(chosen.has(each.label)) : null }, text(answerText(each)), " ", h("span.note", name + counted(each.rows, noun())));
      });
      fill(list, choices, !found.total && note("None has those words."), rest > 0 && note(`Search to see the other ${rest}.`));
    }

    function toggle(label, node) {
      if (!chosen.delete(label)) chosen.add(label);
      node.ariaPressed = String(chosen.has(label));
      drawChosen();
    }

    const chosenText = () => [...chosen].map((label) => labelText(label)).join(" + ");
    function drawChosen() {
      fill(saveChosen, `Save: ${chosenText()}`).hidden = !isSeveral.checked || !chosen.size;
    }

    async function create(event) {
      event.preventDefault();
      const fields = isFaq() ? { label: name.value, answer: answer.value } : { label: name.value };
      const taken = isFaq() && (await query("labels", { search: name.value, exact: true }).catch(() => null))?.total;
      if (taken) fill(fault, "Another answer has that name. Choose it above, or give this one another name.");
      else pick(fields, short(answer.value || name.value), true);
    }

    const search = drafted(h("input", { type: "search", oninput: find }), keys[0]);
    const name = drafted(h("input", { type: "text", required: !isFaq() }), keys[1]);
    const answer = drafted(h("textarea", { rows: 3, required: true }), keys[2]);
    const isSeveral = h("input", { type: "checkbox", checked: chosen.size > 0, onchange: () => (drawChosen(), find()) });
    const saveChosen = h("button.primary", { onclick: () => pick({ label: [...chosen] }, chosenText()) });
    drawChosen();
    find();
    return [
      note(text(short(subject, 200))),
      h("label.bar", "Search", search),
      list,
      isFaq() && actions(h("label.tick", isSeveral, "It should get several answers"), saveChosen),
      h(
        "form.panel",
        { onsubmit: create },
        isFaq() && labelled("Or write a new answer", answer),
        labelled(isFaq() ? "A short name for it (optional)" : "Or name a new class", name),
        fault,
        actions(
          h("button.primary", isFaq() ? "Save the new answer" : "Save the new class"),
          isFaq() && h("button", { type: "button", onclick: () => pick({ label: model.out_of_scope }, NO_ANSWER) }, NO_ANSWER),
          h("button", { type: "button", onclick: () => close() }, "Cancel"),
        ),
      ),
    ];
  }).then((then) => then?.());
}
