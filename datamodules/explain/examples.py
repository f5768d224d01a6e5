"""A photo with its class and captions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from datamodules.explain.chunker import Chunker, Phrases
from datamodules.io.photos import photo_key

Point = tuple[float, float]


@dataclass(frozen=True)
class Example:
    photo: Path
    label: str
    captions: tuple[str, ...]
    keypoints: Mapping[str, Sequence[Point]] = field(default_factory=dict)  # in pixels; only measuring reads them
    model_labelled: bool = False  # whether a model wrote its captions

    @property
    def content(self) -> Any:
        return self.label, self.captions


def is_model_labelled(examples: Sequence[Example]) -> bool:
    """Whether a model wrote the captions of most of them."""
    return 2 * sum(example.model_labelled for example in examples) > len(examples)


def chunk_captions(examples: Sequence[Example], chunker: Chunker) -> list[list[Phrases]]:
    """For each example, the phrases of each caption. They are chunked in one call, which the tagger is faster at."""
    chunked = iter(chunker([caption for example in examples for caption in example.captions]))
    return [[next(chunked) for _ in example.captions] for example in examples]


def hold_out(examples: Sequence[Example], names: Sequence[str], fraction: float) -> dict[str, list[Example]]:
    """`train`, and a `fraction` of each class for each of `names`. Content decides, so seeds and row orders agree."""
    classes = defaultdict(list)
    for example in sorted(examples, key=lambda example: photo_key(example.photo)):
        classes[example.label].append(example)
    splits: dict[str, list[Example]] = {name: [] for name in ("train", *names)}
    for _, members in sorted(classes.items()):
        size = max(1, int(fraction * len(members))) if len(members) > len(names) else 0
        for name in names:
            splits[name] += members[:size]
            members = members[size:]
        splits["train"] += members
    return splits
