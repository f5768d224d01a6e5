"""An explanation, as the API returns it and `--json` prints it. docs/explain.md says what each field means."""

from typing import TypedDict


class Grounded(TypedDict):
    text: str
    box: list[float]  # x0, y0, x1, y1 in the upright photo's pixels
    score: float


class Nearest(TypedDict):
    number: int
    name: str


Counterfactual = TypedDict(
    "Counterfactual",
    {
        "class": str,
        "phrase": str | None,
        "box": list[float] | None,
        "sentence": str,
        "conditional": str | None,
        "nearest": Nearest,
    },
)

Explanation = TypedDict(
    "Explanation",
    {
        "image": str | None,
        "class": str,
        "probability": float,
        "doubtful": bool,
        "doubts": list[str],
        "sentence": str,
        "mended": bool,
        "phrases": list[Grounded],
        "counterfactual": Counterfactual,
    },
)
