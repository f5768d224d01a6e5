"""The result files of a stage: its test predictions, and each test example's score."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypedDict, cast

from fieldmark.io.files import existing, read_json, write_json, write_text

PREDICTIONS, PER_EXAMPLE = "predictions.jsonl", "per_example.json"
QUERY_COST = "query_cost.json"  # apart from the metrics, which a seed repeats exactly
SHORTCUTS = "shortcuts.json"  # a run repeats it at its top


class PerExample(TypedDict):
    """What `compare` pairs two runs by."""

    metric: str
    data: str  # a hash of the test examples
    values: list[float]  # one for each example, in an order that two runs on the same examples share


class QueryCost(TypedDict):
    milliseconds: float  # of one query's vote, without its encoding
    reads_every_row: bool  # whatever the number of cells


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


def write_query_cost(stage: Path, cost: QueryCost) -> None:
    write_json(stage / QUERY_COST, cost)


def read_query_cost(stage: Path) -> QueryCost | None:
    return cast(QueryCost, read_json(stage / QUERY_COST)) if (stage / QUERY_COST).exists() else None
