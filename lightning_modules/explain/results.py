"""What a run's test leaves behind: predictions, and the sections of its report."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from datamodules.io.files import digest, write_json, write_text
from datamodules.io.photos import photo_key, read_photo
from lightning_modules.explain.judge import is_right
from lightning_modules.explain.outcomes import METHODS, PARTS, Outcome
from lightning_modules.explain.predictor import ExplanationPredictor
from lightning_modules.explain.selection import Method
from lightning_modules.sections import Cards, Cell, Gallery, Mark, Panel, Section, Table, write_sections

NAMES: dict[Method, str] = {
    "fluent": "Baseline: most fluent",
    "grounder": "Mean grounder score",
    "prior": "Control: class only",
    "prior_mended": "Control: class only, mended",
    "critic": "Phrase critic (eq. 2)",
    "claims": "Critic with priors",
    "lookalikes_mended": "Priors without critic, mended",
    "mended": "Critic with priors, mended",
}
COLUMNS = {
    **{"strict_cnp": "strict CNP", "strict_cs": "strict CS", "cnp": "CNP", "cs": "CS", "judged": "judged"},
    **{"phrases": "phrases", "different_sentences": "different", "identifies": "identifies"},
}
SHOWN = 8  # photos in each gallery


def write_results(
    folder: Path, model: ExplanationPredictor, outcomes: Sequence[Outcome], scores: Mapping[str, float], private: bool
) -> None:
    main = model.settings["method"]
    lines = (
        {"image": str(o.example.photo), "true_class": o.example.label, **o.record}
        | {"methods": {method: [phrase.text for phrase in choice.phrases] for method, choice in o.choices.items()}}
        for o in outcomes
    )
    write_text(folder / "predictions.jsonl", "".join(f"{json.dumps(line)}\n" for line in lines))
    entries = model.lexicon.model_dump(exclude={"subject"})
    write_text(
        folder / "lexicon.yaml", yaml.safe_dump(entries, default_flow_style=None, allow_unicode=True, sort_keys=False)
    )

    outcomes = sorted(outcomes, key=lambda outcome: photo_key(outcome.example.photo))  # as good as shuffled
    values = [float(is_right(outcome.choices[main].strict)) for outcome in outcomes]
    data = digest([(photo_key(outcome.example.photo), outcome.example.captions) for outcome in outcomes])
    write_json(folder / "per_example.json", {"metric": "test/strict_cs", "data": data, "values": values})

    right = [o for o, ok in zip(outcomes, values, strict=True) if ok and o.record["class"] == o.example.label]
    failed = [o for o, ok in zip(outcomes, values, strict=True) if not ok or o.record["class"] != o.example.label]
    example = next((o for o in right if o.record["counterfactual"]["phrase"]), outcomes[0])
    note = "A struck-out phrase names a colour that none of the photo's captions gives that part."
    sections: list[Section] = [_selection(model, scores), _example(example, private), *_boxes(scores)]
    sections += [
        Gallery(title=title, note=note, rows=[_row(model, outcome) for outcome in members[:SHOWN]], private=private)
        for title, members in (("Explanations side by side", right), ("Failures: a wrong class or phrase", failed))
        if members
    ]
    write_sections(folder, sections)


def _selection(model: ExplanationPredictor, scores: Mapping[str, float]) -> Table:
    def cell(method: Method, name: str) -> Cell:
        value = scores.get(f"test/{method}/{name}")
        return round(value) if value and name == "different_sentences" else value

    denied = scores.get("test/counterfactual/absent")
    return Table(
        title="Ways of choosing a sentence, on test",
        note=f"Judged automatically, from captions and attribute labels. "
        f"The exported model uses: {NAMES[model.settings['method']]}. "
        f"Class accuracy {scores['test/class_accuracy']:.3f}. Fluency threshold {model.settings['fluency']:g}. "
        f"A phrase is denied for {scores['test/counterfactual/offered']:.0%} of the photos"
        + ("." if denied is None else f", and is absent from their captions in {denied:.0%} of those."),
        columns=["", *COLUMNS.values()],
        rows=[[NAMES[method], *(cell(method, name) for name in COLUMNS)] for method in METHODS],
        headline=True,
    )


def _boxes(scores: Mapping[str, float]) -> list[Table]:
    def cell(stem: str) -> Cell:
        if f"{stem}_boxes" not in scores:
            return ""
        inside, distance, area, boxes = (scores[f"{stem}_{name}"] for name in ("inside", "distance", "area", "boxes"))
        return f"{inside:.3f} · {distance:.0f} px · {area:.1%} ({boxes:.0f})"

    names = {"asked": "Each part, asked for by name"} | NAMES
    table = Table(
        title="Boxes against keypoints",
        note="Boxes that hold their keypoint · its distance from their centre · their area (their number).",
        columns=["", *PARTS],
        rows=[[name, *(cell(f"test/{method}/{part}") for part in PARTS)] for method, name in names.items()],
    )
    return [table] if any(table.rows[0][1:]) else []


def _example(outcome: Outcome, private: bool) -> Cards:
    record = outcome.record
    card = {
        "heading": record["sentence"],
        "text": record["counterfactual"]["sentence"],
        "tags": ["/".join(outcome.example.photo.parts[-2:])],
        "rows": [[phrase["score"], f"{phrase['text']} at {phrase['box']}"] for phrase in record["phrases"]],
    }
    return Cards(title="An explanation", columns=["score", "phrase"], cards=[card], headline=True, private=private)


def _row(model: ExplanationPredictor, outcome: Outcome) -> list[Panel]:
    image, record, main = read_photo(outcome.example.photo).thumbnail(), outcome.record, model.settings["method"]
    truly = "" if record["class"] == outcome.example.label else f" (in truth {outcome.example.label})"
    panels = []
    for method in ("fluent", "grounder", "critic" if main in ("fluent", "grounder") else main):
        choice = outcome.choices[method]
        found = zip(choice.phrases, choice.boxes, choice.wrong, strict=True)
        marks = [Mark(text=phrase.text, box=box, note="", wrong=wrong) for phrase, box, wrong in found]
        panels.append(
            Panel(image=image, heading=NAMES[method], text=f"{record['class']}{truly}: {choice.text}", marks=marks)
        )
    return [*panels, model.neighbour_panel(record["counterfactual"])]
