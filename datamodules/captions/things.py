"""The word lists of things.yaml."""

from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import yaml

from datamodules.text.english import singular


class Things:
    def __init__(self, lists: dict[str, Any]) -> None:
        self.lists = lists
        self.groups: dict[str, str] = {}  # of each name
        self.alike: dict[str, set[str]] = {}  # the names that do not contradict each name, with itself
        self.main: list[str] = []  # the first name of each thing
        for group, entries in lists["things"].items():
            for names in _entries(entries):
                self.main.append(names[0])
                for name in names:
                    self.groups.setdefault(name, group)
                    self.alike.setdefault(name, set()).update(names)
        self.names = list(self.groups)
        for word, group in lists["general"].items():
            self.alike[word] = {name for name in self.names if self.groups[name] == group}
        self.colours = {name: names[0] for names in _entries(lists["colours"]) for name in names}
        self.unjudged = {names[0] for names in _entries(lists["unjudged"])}

    @cached_property
    def main_colours(self) -> list[str]:
        return list(dict.fromkeys(self.colours.values()))

    def covered_by(self, names: Iterable[str]) -> set[str]:
        """These names, and all that do not contradict them."""
        return set().union(*(self.alike.get(name, {name}) for name in names))

    def name(self, noun: str) -> str:
        """As the lists would spell it: lower case, and singular unless they have the plural."""
        lower = noun.lower()
        return lower if lower in self.alike else singular(lower)


@cache
def built_in_things() -> Things:
    return Things(yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8")))


def _entries(text: str) -> list[list[str]]:
    return [entry.strip().split("/") for entry in text.split(",")]
