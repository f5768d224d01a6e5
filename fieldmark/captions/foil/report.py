"""The report of a FOIL run: each method's figures, and some test pairs on their photos."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from fieldmark.captions.foil.checker import SERVED
from fieldmark.captions.foil.evaluation import PhotoResults, foil_metrics
from fieldmark.captions.foil.scorers import Method
from fieldmark.captions.verdicts import Checked, checked_panel
from fieldmark.io.photos import read_photo
from fieldmark.report.sections import Cell, Gallery, Section, Table
from fieldmark.report.terms import defined, percent

NAMES: dict[Method, str] = {
    "critic": "Word scores, with a critic",
    "rivals": "Word scores (no run)",
    "paper": "Phrase critic (paper)",
    "grounder": "Baseline: mean grounder score",
    "blind": "Control: text only",
}
COLUMNS = {
    "foil_accuracy": "classification",
    "foil_accuracy_true": "true",
    "foil_accuracy_foil": "foil",
    "foil_detection": "detection",
    "foil_detection_nouns": "nouns",
    "foil_correction": "correction",
    "foil_pairwise": "pairwise",
    "foil_all_three": "all three",
}
TERMS = {
    "foil": "a true caption in which one word was swapped for a wrong one.",
    **defined("foil_accuracy"),
    "true, foil": "the same, among the true captions and among the foils.",
    "detection": "the share of the foils whose wrong word is found. Under “nouns”, it is sought among the nouns alone.",
    "correction": "how often the right word is offered, once the wrong one is known.",
    **defined("pairwise"),
    "all three": "a foil is caught, and its wrong word is found and corrected.",
    "critic": "a model that learns how well a caption fits its photo. The grounder finds a box for each phrase.",
}
PAIRS_SHOWN = 6  # in each gallery


def foil_sections(
    results: Sequence[PhotoResults], method: Method, unseen: Collection[str], *, private: bool
) -> list[Section]:
    """`unseen` has the swap words that were held out of training, if any were."""
    metrics = foil_metrics(results, method)
    if unseen:
        note = f"Test foils of the {len(unseen)} words that were held out of training and of the word lists."
        return [_table("Swap words held out of training", metrics, COLUMNS, note)]

    firsts = [photo.verdicts[0] for photo in results if photo.verdicts]
    caught = [(true, foil) for true, foil in firsts if true["ok"] and foil["ok"] is False]
    failed = [(true, foil) for true, foil in firsts if not true["ok"] or foil["ok"] is not False]
    galleries = [_gallery("Foils caught", caught, private), _gallery("Failures", failed, private)]
    served = f"`check` and the galleries use “{NAMES[SERVED]}”, and the plain metric names “{NAMES[method]}”."
    tasks = _table("The FOIL tasks, on test", metrics, COLUMNS, "" if method == SERVED else served)
    passed, found = (percent(metrics[f"test/{SERVED}/foil_accuracy_{kind}"]) for kind in ("true", "foil"))
    opening = f"The checker passes {passed} of the true test captions, and doubts {found} of those with a wrong word."
    return [replace(tasks, opening=opening), _beyond_foil(metrics), *(gallery for gallery in galleries if gallery.rows)]


def _beyond_foil(metrics: Mapping[str, float]) -> Table:
    parts = [name.removeprefix("test/sugarcrepe/") for name in metrics if name.startswith("test/sugarcrepe/")]
    columns = {f"sugarcrepe/{part}": part for part in parts}
    columns |= {"precision_at_5_percent": "precision at 5%", "long_true": "long true captions passed"}
    note = (
        "SugarCrepe's parts are pairwise, and never trained on. Precision is among the most doubted 5% of captions "
        "when 5% are wrong. A long caption joins all true ones of a photo."
    )
    return _table("Beyond FOIL", metrics, columns, note, headline=False)


def _table(
    title: str, metrics: Mapping[str, float], columns: Mapping[str, str], note: str = "", headline: bool = True
) -> Table:
    rows: list[list[Cell]] = []
    for method, name in NAMES.items():
        rows.append([name, *(metrics[f"test/{method}/{key}"] for key in columns)])
    return Table(title=title, note=note, terms=TERMS, columns=["", *columns.values()], rows=rows, headline=headline)


def _gallery(title: str, pairs: Sequence[tuple[Checked, Checked]], private: bool) -> Gallery:
    records = [record for pair in pairs[:PAIRS_SHOWN] for record in pair]
    panels = [checked_panel(record, read_photo(str(record["image"])), 320) for record in records]
    rows = [panels[start : start + 4] for start in range(0, len(panels), 4)]
    return Gallery(title=title, note="Each true caption stands before its foil.", rows=rows, private=private)
