"""Fitting later rows, such as a lesson's, to the labels and answers that an FAQ has already."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

from fieldmark.faq.entries import Entry, with_answers
from fieldmark.faq.labels import joined, members, plain_label
from fieldmark.faq.tables import Layout
from fieldmark.io.errors import InputError, suggest


def _resolved(given: Sequence[Entry], answers: Mapping[str, str]) -> list[Entry]:
    """Spell labels as `answers` does, and give a row that has only an answer the label of that. Others stay blank."""
    labels = {plain_label(label): label for label in answers}
    exact = {answer: label for label, answer in answers.items()}
    exact |= {entry.answer: entry.label for entry in given if entry.answer and entry.label not in ("", entry.answer)}
    owners = labels | {plain_label(answer): label for answer, label in exact.items()}

    def fitted(entry: Entry) -> Entry:
        if entry.label and entry.label != entry.answer:
            label = entry.label if entry.label in answers else labels.get(plain_label(entry.label), entry.label)
            return replace(entry, label=label)
        label = entry.answer if entry.answer in answers else exact.get(entry.answer, "")
        label = label or owners.get(plain_label(entry.answer), entry.label)
        return replace(entry, label=label, answer="") if label and label in answers else replace(entry, label=label)

    return list(map(fitted, given))


def fitted_to(
    stored: Sequence[Entry], given: Sequence[Entry], layout: Layout | None, refused: Container[str], source: object
) -> tuple[list[Entry], dict[str, str]]:
    """The given rows with their labels, and the labels that take a new name.

    A stored question that comes with a new answer and no label gives that answer to all of its label's questions.
    A label that is only its old answer is then renamed. `refused` are the labels of rows that get no answer.
    """
    answers = {entry.label: entry.answer for entry in stored}
    given, labels = _resolved(given, answers), {entry.identity: entry.label for entry in stored}
    said, replaced = defaultdict(set), defaultdict(set)  # what each label's questions are given, and the reverse
    for entry in given:
        if label := labels.get(entry.identity):
            said[label].add(entry.label or entry.answer)
            if not entry.label and label not in refused and entry.answer not in refused:
                replaced[entry.answer].add(label)
    # Where the rows tell a label's questions apart, or join two labels, the answer is a label of its own.
    owners = {answer: min(own) for answer, own in replaced.items() if len(own) == 1 and said[min(own)] == {answer}}
    renamed = {
        label: answer
        for answer, label in owners.items()
        if answers[label] == label and ("answer" in layout if layout else " " in label)  # else it is a name
    }
    rows = [
        replace(e, label=e.label or (e.answer if owners.get(e.answer) in renamed else owners.get(e.answer, e.answer)))
        for e in given
    ]
    return with_answers(rows, source), renamed


def with_known_answers(entries: Sequence[Entry], stored: Sequence[Entry]) -> list[Entry]:
    """A row whose label stands in for its answer gets the answer that the label has."""
    answers = {entry.label: entry.answer for entry in stored}
    return [replace(e, answer=answers.get(e.label, e.label)) if e.answer == e.label else e for e in entries]


def with_known_labels(tested: Sequence[Entry], answers: Mapping[str, str]) -> list[Entry]:
    """A test row takes the model's label, if the model has its label or its answer in any spelling."""
    labels = {plain_label(answer): label for label, answer in answers.items()}
    labels |= {plain_label(label): label for label in answers}

    def label_of(entry: Entry) -> str:
        if len(names := members(entry.label)) > 1:
            return joined(name if name in answers else labels.get(plain_label(name), name) for name in names)
        found = labels.get(plain_label(entry.label)) or labels.get(plain_label(entry.answer), entry.label)
        return entry.label if entry.label in answers else found

    return [replace(e, label=(label := label_of(e)), answer=answers.get(label, e.answer)) for e in tested]


def check_labels(given: Sequence[Entry], stored: Sequence[Entry], refused: Container[str], source: object) -> None:
    """A label that the model lacks is taken for a typing error, unless it comes with a new answer."""
    answers = {entry.label: entry.answer for entry in stored}
    given, taken = _resolved(given, answers), set(answers.values())
    answered = {entry.label for entry in given if entry.answer and entry.answer not in taken}
    known = dict.fromkeys(name for label in (*answers, *sorted(answered)) for name in members(label))
    for entry in given:
        for name in members(entry.label):
            if name and name not in known and name not in refused:
                raise InputError(
                    f"{source}, row {entry.row}: the model has no label '{name[:40]}'. "
                    f"{suggest(name, known)[:160]}\n"
                    "For a new label, give it a new answer, or add --new-labels (in Python, new_labels=True)."
                )


def with_latest_answers(entries: Sequence[Entry], taught: Mapping[str, str]) -> list[Entry]:
    """Give all of a label's entries one answer: the `taught` one, or else that of its entries in the training file."""
    answers = {entry.label: entry.answer for entry in sorted(entries, key=lambda entry: not entry.taught)}
    answers |= taught
    return [e if e.answer == answers[e.label] else e.changed(answer=answers[e.label]) for e in entries]
