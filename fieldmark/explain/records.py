"""An explanation, as the API returns it and `--json` prints it. docs/reference/explain.md has the fields."""

from typing import NotRequired

from typing_extensions import TypedDict

from fieldmark.photos.grounding import Grounded

MIN_PROBABILITY = 0.5  # of the likeliest class, below which an explanation is doubtful


class ExplainedPhrase(Grounded):
    effect: float | None


Voter = TypedDict("Voter", {"image": str, "class": str, "weight": float, "number": int})


class RegionVoter(Voter):
    box: list[float]


class Region(TypedDict):
    cell: int
    name: str | None
    box: list[float]
    area: float
    weight: float
    effect: NotRequired[float]  # on a user's classifier
    patches: list[int]
    evidence: list[RegionVoter]


class Nearest(TypedDict):
    number: int
    name: str
    image: NotRequired[str]


Counterfactual = TypedDict(
    "Counterfactual",
    {
        "class": str,
        "phrase": str | None,
        "box": list[float] | None,
        "sentence": str,
        "conditional": str | None,
        "nearest": Nearest,
        "cell": NotRequired[int | None],
        "patches": NotRequired[list[int]],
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
        # These, and the counterfactual's `cell` and `patches`, are there where regions decide.
        "runner_up": NotRequired[str],
        "regions": NotRequired[list[Region]],
        "heat": NotRequired[list[list[float]]],
    },
)


def evidence_heading(record: Explanation) -> str:
    if not record["evidence_decides"]:
        return "An illustration only: these training photos are like it, but had no part in the decision."
    count, share = len(record["evidence"]), sum(voter["weight"] for voter in record["evidence"])
    voters = "this training photo" if count == 1 else f"these {count} training photos"
    return f"Like {voters}, with {share:.0%} of the vote."
