"""A test's findings: its metrics, and the files that a run keeps of them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from datamodules.captions.foil import PhotoPairs
from datamodules.io.files import digest, write_json, write_text
from datamodules.io.photos import photo_key, photo_size
from lightning_modules.captions.batches import GroundedPairs
from lightning_modules.captions.checker import Checker
from lightning_modules.captions.evaluation.tasks import FOIL_METRICS, FoilTasks, TaskResults, precision_when_rare
from lightning_modules.captions.scorer import METHODS, Method
from lightning_modules.captions.verdicts import Checked


@dataclass
class PhotoResults:
    tasks: dict[Method, TaskResults]
    verdicts: list[tuple[Checked, Checked]]  # of each FOIL pair's true caption and foil, as `check --run` gives them


def evaluate_photo(own: GroundedPairs, tasks: Mapping[Method, FoilTasks], checker: Checker | None) -> PhotoResults:
    """With no `checker` there are no verdicts."""
    results = PhotoResults({method: task.evaluate(own) for method, task in tasks.items()}, [])
    if checker:
        size = photo_size(own.path)

        def verdict(caption: str) -> Checked:
            return {"image": str(own.path), **checker.check_grounded(own.photo, size, caption)}

        pairs = [pair.text for pair in own.pairs if pair.text.part == "foil"]
        results.verdicts = [(verdict(pair.true), verdict(pair.foil)) for pair in pairs]
    return results


def foil_metrics(photos: Sequence[PhotoResults], main: Method) -> dict[str, float]:
    """Each method's metrics under its name, and those of `main` also under none."""
    figures = {method: _figures([photo.tasks[method] for photo in photos]) for method in METHODS}
    metrics = {f"test/{name}": value for name, value in figures[main].items()}
    for method in METHODS:
        metrics |= {f"test/{method}/{name}": value for name, value in figures[method].items()}
    return metrics


def write_predictions(folder: Path, photos: Sequence[PhotoResults]) -> None:
    lines = []
    for photo in photos:
        for true, foil in photo.verdicts:
            lines += [json.dumps({**true, "foil": False}), json.dumps({**foil, "foil": True})]
    write_text(folder / "predictions.jsonl", "".join(f"{line}\n" for line in lines))


def write_per_example(folder: Path, photos: Sequence[PhotoResults], main: Method, items: Sequence[PhotoPairs]) -> None:
    """Each pair's accuracy, from which `compare` tells a real difference from noise."""
    values = [hit for photo in photos for hit in photo.tasks[main].hits.get("foil_accuracy", [])]
    data = digest([(photo_key(item.photo), item.pairs) for item in items])
    write_json(folder / "per_example.json", {"metric": "test/foil_accuracy", "data": data, "values": values})


def _figures(photos: Sequence[TaskResults]) -> dict[str, float]:
    sugarcrepe = {name for photo in photos for name in photo.hits if name.startswith("sugarcrepe/")}
    figures = {}
    for name in (*FOIL_METRICS, "long_true", *sorted(sugarcrepe)):
        hits = [hit for photo in photos for hit in photo.hits.get(name, [])]
        figures[name] = sum(hits) / len(hits) if hits else 0.0
    figures["precision_at_5_percent"] = precision_when_rare([pair for photo in photos for pair in photo.logits])
    return figures
