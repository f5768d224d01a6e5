"""An explanation, as the API returns it and `--json` prints it. docs/reference/explain.md has the fields."""

from typing import TypedDict

from fieldmark.photos.grounding import Grounded


class ExplainedPhrase(Grounded):
    effect: float | None


Voter = TypedDict("Voter", {"image": str, "class": str, "weight": float, "number": int})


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
        "critic_score": float | None,
        "phrases": list[ExplainedPhrase],
        "evidence": list[Voter],
        "evidence_decides": bool,
        "counterfactual": Counterfactual,
    },
)
