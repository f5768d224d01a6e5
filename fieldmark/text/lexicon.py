"""Which words name attributes and parts. A lexicon is data, and overrides the tagger."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from fieldmark.io.errors import InputError, first_line
from fieldmark.io.files import existing
from fieldmark.io.tables.text import read_text
from fieldmark.text.english import plural

BUILT_IN = Path(__file__).with_name("lexicons")
COLOUR = "colour"


class Lexicon(BaseModel):
    """The fields are described in lexicons/english.yaml."""

    model_config = ConfigDict(extra="forbid")

    subject: str = ""
    attributes: dict[str, dict[str, list[str]]] = {}
    near: list[list[str]] = []
    whole: list[str] = []
    parts: dict[str, list[str]] = {}
    found_at: dict[str, str] = {}
    marks: list[str] = []
    shades: list[str] = []
    fillers: list[str] = []
    others: list[str] = []

    @classmethod
    def load(cls, subject: str, path: Path | None = None) -> "Lexicon":
        """The English lexicon, with the file's entries added."""
        lexicon = cls._read(BUILT_IN / "english.yaml")
        if path:
            lexicon = lexicon.plus(cls._read(path).model_dump())
        return lexicon.plus({"subject": subject.lower().strip()})

    @classmethod
    def _read(cls, path: Path) -> "Lexicon":
        try:
            entries = yaml.load(read_text(existing(path)), yaml.BaseLoader)  # to this loader, `off` is a word
            return cls.model_validate(entries or {})
        except yaml.YAMLError as error:
            raise InputError(f"{path} is not valid YAML: {first_line(error)}.") from None
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(f"{path}: {'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None

    def plus(self, entries: Mapping[str, Any]) -> "Lexicon":
        return Lexicon(**_merged(self.model_dump(), entries))

    @cached_property
    def kinds(self) -> dict[str, str]:
        return {name: kind for kind, names in self.attributes.items() for name in names}

    @cached_property
    def attribute_names(self) -> dict[str, str]:
        groups = (group for names in self.attributes.values() for group in names.items())
        return {word: name for name, words in groups for word in (name, *words)}

    @cached_property
    def part_names(self) -> dict[str, str]:
        parts = self.parts | {self.subject: self.whole}
        return _with_plurals((word, name) for name, words in parts.items() for word in (name, *words))

    @cached_property
    def mark_names(self) -> dict[str, str]:
        return _with_plurals((mark, mark) for mark in self.marks)

    def rivals(self, attribute: str) -> list[str]:
        """The attributes that a part cannot well have in place of this one."""
        return self._rivals.get(attribute, [])

    @cached_property
    def _rivals(self) -> dict[str, list[str]]:
        near = {(one, other) for group in self.near for one in group for other in group}
        return {
            name: [other for other in self.attributes[kind] if other != name and (name, other) not in near]
            for name, kind in self.kinds.items()
            if kind != "other"
        }


def _with_plurals(names: Iterable[tuple[str, str]]) -> dict[str, str]:
    return {form: name for word, name in names for form in (plural(word), word)}


def _merged(base: Any, more: Any) -> Any:
    if isinstance(base, dict):
        return base | {key: _merged(base.get(key), value) for key, value in more.items()}
    if isinstance(base, list):
        return base + [item for item in more if item not in base]
    return more
