"""The word lists of things.yaml: everyday objects, their groups and synonyms, and colours."""

from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path
from typing import TypedDict

import yaml

from fieldmark.text.english import singular


class ObjectLists(TypedDict):
    """As things.yaml and an export hold them. A list is one text: commas part entries, and slashes part synonyms."""

    things: dict[str, str]  # each group's list
    general: dict[str, str]  # a word for a whole group, and that group
    colours: str
    unjudged: str


class ObjectLexicon:
    """The word lists, parsed.

    Attributes:
        names: Every listed name.
        main_names: The first name of each object.
        groups: The group of each name.
        synonyms: For each name or general word, the names that do not contradict it. A name is among its own.
        colours: For each colour word, the main colour that it is a shade of.
        unjudged: Nouns that a box cannot confirm.
    """

    def __init__(self, lists: ObjectLists) -> None:
        self.lists = lists
        self.main_names: list[str] = []
        self.groups: dict[str, str] = {}
        self.synonyms: dict[str, set[str]] = {}
        for group, entries in lists["things"].items():
            for names in _entries(entries):
                self.main_names.append(names[0])
                for name in names:
                    self.groups.setdefault(name, group)
                    self.synonyms.setdefault(name, set()).update(names)
        self.names = list(self.groups)
        for word, group in lists["general"].items():
            self.synonyms[word] = {name for name in self.names if self.groups[name] == group}
        self.colours = {name: names[0] for names in _entries(lists["colours"]) for name in names}
        self.main_colours = list(dict.fromkeys(self.colours.values()))
        self.unjudged = {names[0] for names in _entries(lists["unjudged"])}

    def __contains__(self, name: str) -> bool:
        return name in self.synonyms

    def with_synonyms(self, names: Iterable[str]) -> set[str]:
        """These names, and all that do not contradict them."""
        return {synonym for name in names for synonym in self.synonyms.get(name, {name})}

    def lemma(self, noun: str) -> str:
        """As the lists would spell it: lower case, and singular unless they have the plural."""
        lower = noun.lower()
        return lower if lower in self else singular(lower)

    def without(self, removed: Collection[str]) -> "ObjectLexicon":
        """A copy without these names."""
        things = {}
        for group, entries in self.lists["things"].items():
            left = [[name for name in names if name not in removed] for names in _entries(entries)]
            if any(left):
                things[group] = ", ".join("/".join(names) for names in left if names)
        general = {word: group for word, group in self.lists["general"].items() if group in things}
        return ObjectLexicon(self.lists | {"things": things, "general": general})


@cache
def built_in_objects() -> ObjectLexicon:
    return ObjectLexicon(yaml.safe_load(Path(__file__).with_name("things.yaml").read_text(encoding="utf-8")))


def _entries(text: str) -> list[list[str]]:
    return [entry.strip().split("/") for entry in text.split(",")]
