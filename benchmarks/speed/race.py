"""Timing side by side. Everyone runs each heat in turn, so a machine that slows down slows them all."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

REST = 0.3  # seconds; a thread pool spins on after its work, which would slow whoever is next


@dataclass
class Laps:
    seconds: list[float] = field(default_factory=list)
    results: list[Any] = field(default_factory=list)

    def over(self, other: "Laps", form: str = ".2f") -> str:
        """How many times as long as `other` it took, in the heats that both ran."""
        return summary([ours / theirs for ours, theirs in zip(self.seconds, other.seconds, strict=False)], form)


def race(contenders: Mapping[str, Callable[[Any], Any]], heats: Sequence[Any]) -> dict[str, Laps]:
    laps = {name: Laps() for name in contenders}
    for heat in heats:
        for name, contender in contenders.items():
            time.sleep(REST)
            start = time.perf_counter()
            laps[name].results.append(contender(heat))
            laps[name].seconds.append(time.perf_counter() - start)
    return laps


def summary(values: Sequence[float], form: str = ".2f") -> str:
    """The median, and the range."""
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"
