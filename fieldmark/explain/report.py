"""What an explanation run shows: its methods side by side, its boxes against keypoints, and photos."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from fieldmark.explain.evaluation import BY_MODEL, PhotoResult, in_content_order
from fieldmark.explain.judge import KEYPOINT_PARTS, is_right
from fieldmark.explain.predictor import ExplanationPredictor
from fieldmark.explain.sentences import SentenceMaker
from fieldmark.explain.settings import SELECTION_METHODS, SelectionMethod
from fieldmark.explain.whole_photo_pictures import counterfactual_panel
from fieldmark.io.photos import read_photo
from fieldmark.report.sections import Cards, Cell, Gallery, Mark, Panel, Section, Table
from fieldmark.report.terms import defined, percent

METHOD_NAMES: dict[SelectionMethod, str] = {
    "fluent": "Baseline: most fluent",
    "grounder": "Mean grounder score",
    "prior": "Control: class only",
    "prior_mended": "Control: class only, mended",
    "critic": "Phrase critic (eq. 2)",
    "claims": "Critic with priors",
    "lookalikes_mended": "Priors without critic, mended",
    "quick": "Critic with priors, mended; no verifier or effects",
    "mended": "Critic with priors, mended",
}
COLUMNS = {
    "strict_cnp": "strict CNP",
    "strict_cs": "strict CS",
    "cnp": "CNP",
    "cs": "CS",
    "judged": "judged",
    "phrases": "phrases",
    "different_sentences": "different",
    "identifies": "identifies",
}
TERMS = defined("cnp", "cs", "strict_cnp", "strict_cs") | {
    "judged": "the share of the phrases that CNP's judge can call true or false.",
    "phrases, different": "the phrases in a sentence, and the number of different sentences.",
    "identifies": "how often the class can be told from the sentence alone.",
    "critic": "a model that scores how well a phrase fits its box. The grounder finds the boxes.",
    "priors": "how often a class's captions have each phrase. “Class only” goes by these, and never sees the photo.",
    "mended": "a phrase that the photo does not bear out is replaced or dropped.",
}
SHOWN = 8  # photos in each gallery


def explanation_sections(
    model: SentenceMaker, results: Sequence[PhotoResult], scores: Mapping[str, float], *, private: bool
) -> list[Section]:
    results = in_content_order(results)
    right: list[PhotoResult] = []
    failed: list[PhotoResult] = []
    for result in results:
        succeeded = result.has_right_class and is_right(result.sentences[model.settings.selector.method].strict)
        (right if succeeded else failed).append(result)
    example = next((result for result in right if result.explanation["counterfactual"]["phrase"]), results[0])
    return [
        *_methods_tables(model, scores),
        *_deletion_table(scores),
        _example_card(example, private),
        *_keypoint_table(scores),
        *_gallery("Explanations side by side", model, right, private),
        *_gallery("Failures: a wrong class or phrase", model, failed, private),
    ]


def _methods_tables(model: SentenceMaker, scores: Mapping[str, float]) -> list[Table]:
    """One for the test photos that people described, and one for those that a model did."""
    judged = [prefix for prefix in ("", BY_MODEL) if f"test/{prefix}cs" in scores]
    first, *others = (_methods_table(model, scores, prefix) for prefix in judged or [""])
    return [replace(first, opening=_opening(scores, judged[0] if judged else "")), *others]


def _opening(scores: Mapping[str, float], prefix: str) -> str:
    opening = f"{percent(scores['test/photos/with_reason'])} of the test photos are given a reason in words."
    if (confirmed := scores.get(f"test/{prefix}given/strict_cs")) is not None:
        captions = "model-labelled captions" if prefix else "captions"
        opening += f" The photo's own {captions} confirm {percent(confirmed)} of those reasons."
    return opening


def _methods_table(model: SentenceMaker, scores: Mapping[str, float], prefix: str) -> Table:
    def cell(method: SelectionMethod, name: str) -> Cell:
        value = scores.get(f"test/{prefix if name.endswith(('cnp', 'cs')) else ''}{method}/{name}")
        return round(value) if value and name == "different_sentences" else value

    judges = "from captions and attribute labels"
    if prefix:
        judges = "from model-labelled captions, so CNP and CS show agreement with that model, and not truth"
    used = model.settings.selector.method
    names = {used: f"This model: {METHOD_NAMES[used].lower()}"}
    names |= {method: METHOD_NAMES[method] for method in SELECTION_METHODS if method != used}
    note = (
        f"Judged automatically, {judges}. "
        f"{percent(scores['test/class_accuracy'])} of the photos get the right class "
        f"({percent(scores['test/linear/class_accuracy'])} by a linear classifier). "
        f"A sentence is considered if its log-probability is above {model.thresholds.fluency:g}. "
        f"{scores['test/counterfactual/offered']:.0%} of the photos are also said to lack a phrase of another class"
    )
    absent = scores.get(f"test/{prefix}counterfactual/absent")
    note += "." if absent is None else f", which is absent from their captions in {absent:.0%} of those."
    return Table(
        title="Ways of choosing a sentence, on test" + (", against model-labelled captions" if prefix else ""),
        note=note,
        columns=["", *COLUMNS.values()],
        terms=TERMS,
        rows=[[title, *(cell(method, name) for name in COLUMNS)] for method, title in names.items()],
        headline=True,
    )


def _deletion_table(scores: Mapping[str, float]) -> list[Table]:
    def row(title: str, fall: str, area: str) -> list[Cell]:
        return [title, scores.get(f"test/deletion/{fall}"), scores.get(f"test/deletion/{area}_area")]

    if "test/deletion/photos" not in scores:
        return []
    rows = [
        row("The named parts", "named", "named"),
        row("Control: boxes of the same size, elsewhere on the subject", "elsewhere", "named"),
        row("Control: as many parts that were not named", "unnamed", "unnamed"),
    ]
    note = f"Boxes are hidden under a colourless blur, in {scores['test/deletion/photos']:.0f} test photos."
    columns = ["hidden", "fall in the class's log-odds", "share of the photo"]
    terms = {"fall in the log-odds": "how much less sure of the class the model becomes. Larger means more decisive."}
    return [Table(title="Deletion test", note=note, terms=terms, columns=columns, rows=rows, headline=True)]


def _keypoint_table(scores: Mapping[str, float]) -> list[Table]:
    """None, if the data has no keypoints."""

    def cell(stem: str) -> Cell:
        if f"{stem}_boxes" not in scores:
            return ""
        inside, distance, area, boxes = (scores[f"{stem}_{name}"] for name in ("inside", "distance", "area", "boxes"))
        return f"{inside:.3f} · {distance:.0f} px · {area:.1%} ({boxes:.0f})"

    if not any(f"test/asked/{part}_boxes" in scores for part in KEYPOINT_PARTS):
        return []
    names = {"asked": "Each part, asked for by name"} | METHOD_NAMES
    table = Table(
        title="Boxes against keypoints",
        note="Boxes that hold their keypoint · its distance from their centre · their area (their number).",
        columns=["", *KEYPOINT_PARTS],
        rows=[[name, *(cell(f"test/{key}/{part}") for part in KEYPOINT_PARTS)] for key, name in names.items()],
    )
    return [table]


def _example_card(result: PhotoResult, private: bool) -> Cards:
    explanation = result.explanation
    card = {
        "heading": explanation["sentence"],
        "text": explanation["counterfactual"]["sentence"],
        "tags": ["/".join(result.example.photo.parts[-2:])],
        "rows": [[phrase["score"], f"{phrase['text']} at {phrase['box']}"] for phrase in explanation["phrases"]],
    }
    return Cards(title="An explanation", columns=["score", "phrase"], cards=[card], headline=True, private=private)


def _gallery(title: str, model: SentenceMaker, results: Sequence[PhotoResult], private: bool) -> list[Gallery]:
    if not results:
        return []
    note = "A struck-out phrase names a colour that none of the photo's captions gives that part."
    rows = [_gallery_row(model, result) for result in results[:SHOWN]]
    return [Gallery(title=title, note=note, rows=rows, private=private)]


def _gallery_row(model: SentenceMaker, result: PhotoResult) -> list[Panel]:
    """The two baselines, the model's own method, and its counterfactual."""
    image = read_photo(result.example.photo).thumbnail()
    decision = result.explanation["class"]
    if not result.has_right_class:
        decision += f" (in truth {result.example.label})"
    methods: list[SelectionMethod] = ["fluent", "grounder", model.settings.selector.method]
    panels = []
    for method in methods:
        sentence = result.sentences[method]
        marks = [
            Mark(text=phrase.text, box=box, note="", wrong=wrong)
            for phrase, box, wrong in zip(sentence.phrases, sentence.boxes, sentence.wrong, strict=True)
        ]
        panels.append(
            Panel(image=image, heading=METHOD_NAMES[method], text=f"{decision}: {sentence.text}", marks=marks)
        )
    if not isinstance(model, ExplanationPredictor):
        return panels
    return [*panels, counterfactual_panel(model, result.explanation["counterfactual"])]
