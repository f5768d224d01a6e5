"""The result files of a stage: its test predictions, and each test example's score."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypedDict, cast

from fieldmark.io.files import existing, read_json, write_json, write_text

PREDICTIONS, PER_EXAMPLE = "predictions.jsonl", "per_example.json"
SHORTCUTS = "shortcuts.json"  # a run repeats it at its top


class PerExample(TypedDict):
    """What `compare` pairs two runs by."""

    metric: str
    data: str  # a hash of the test examples
    values: list[float]  # one for each example, in an order that two runs on the same examples share


def write_predictions(stage: Path, records: Iterable[Mapping[str, Any]]) -> None:
    write_text(stage / PREDICTIONS, "".join(json.dumps(record) + "\n" for record in records))


def read_predictions(stage: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in existing(stage / PREDICTIONS).read_text(encoding="utf-8").splitlines()]


def write_shortcuts(stage: Path, shortcuts: Iterable[Mapping[str, Any]]) -> None:
    write_json(stage / SHORTCUTS, list(shortcuts))


def write_per_example(stage: Path, metric: str, data: str, values: Iterable[float]) -> None:
    write_json(stage / PER_EXAMPLE, PerExample(metric=metric, data=data, values=list(map(float, values))))


def read_per_example(stage: Path) -> PerExample | None:
    return cast(PerExample, read_json(stage / PER_EXAMPLE)) if (stage / PER_EXAMPLE).exists() else None
