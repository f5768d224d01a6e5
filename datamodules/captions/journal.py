"""The finished verdicts of a long job, kept until it ends, so that it can go on after a break."""

import json
import shutil
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from datamodules.io.files import writing


class Journal:
    """A folder of JSON Lines files. Each process appends to a file of its own, so none needs a lock."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._own = folder / f"{uuid.uuid4().hex}.jsonl"

    def read(self) -> dict[str, Any]:
        found = {}
        for path in self.folder.glob("*.jsonl"):
            for line in path.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # a line that a crash cut short
                    key, value = json.loads(line)
                    found[key] = value
        return found

    def add(self, entries: dict[str, Any]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with writing(self._own), self._own.open("a", encoding="ascii") as file:
            file.writelines(f"{json.dumps(entry)}\n" for entry in entries.items())

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
