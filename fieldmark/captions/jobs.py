"""Checking all the captions of a file: each photo once, with progress, and going on after a break."""

import json
import logging
import shutil
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

from fieldmark.captions.checkers import CaptionChecker, CheckerChoice
from fieldmark.captions.review_page import write_review_page
from fieldmark.captions.verdicts import CheckedCaption, CheckedRow, Cuts, caption_verdict, unjudged
from fieldmark.io.caption_files.rows import CaptionFile, CaptionRow
from fieldmark.io.errors import InputError, PhotoError
from fieldmark.io.files import digest, writing
from fieldmark.io.photos import photo_key, read_photo
from fieldmark.io.progress import progress
from fieldmark.io.store import cache_root

log = logging.getLogger(__name__)

VerdictOrError = CheckedCaption | str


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


class PhotoWorker:
    """Checks the captions of one photo after another, except those that the journal has."""

    def __init__(self, checker: CaptionChecker, threshold: float, boxes: bool, journal: Journal) -> None:
        self.checker, self.threshold, self.boxes, self.journal = checker, threshold, boxes, journal
        self.finished = journal.read()

    def __call__(self, photo: Path, captions: Sequence[str]) -> dict[str, VerdictOrError]:
        """A photo that cannot be read is not put in the journal, so it is tried again."""
        try:
            keys = {caption: digest(photo_key(photo), caption) for caption in captions}
            new = [caption for caption, key in keys.items() if key not in self.finished]
            verdicts = dict(zip(new, self._check(photo, new), strict=True)) if new else {}
        except PhotoError as error:
            return dict.fromkeys(captions, str(error))
        if verdicts:
            self.journal.add({keys[caption]: verdict for caption, verdict in verdicts.items()})
        return {caption: verdicts.get(caption) or self.finished[key] for caption, key in keys.items()}

    def _check(self, photo: Path, captions: Sequence[str]) -> Sequence[VerdictOrError]:
        try:
            return self.checker.check(photo, captions, self.threshold, self.boxes)
        except PhotoError:
            raise
        except InputError as error:  # one caption was refused, and the others can still be checked
            if len(captions) == 1:
                return [str(error)]
            return [verdict for caption in captions for verdict in self._check(photo, [caption])]


class CheckJob:
    """One file's captions under one checker and threshold, which together name the journal."""

    def __init__(self, checker: CaptionChecker, captions: CaptionFile, cuts: Cuts, boxes: bool = True) -> None:
        self.checker, self.captions, self.threshold = checker, captions, float(cuts.threshold)
        self.cut = min(checker.cut if cuts.drop_below is None else float(cuts.drop_below), self.threshold)
        self.only_supported, self.boxes = cuts.only_supported, boxes
        self.photos: dict[Path, list[str]] = defaultdict(list)
        for row in captions.rows:
            if row.photo and not row.error:
                self.photos[row.photo].append(row.caption)
        release = version("fieldmark"), sorted(CheckedCaption.__annotations__)
        name = digest(release, str(captions.path.resolve()), dict(checker.settings), self.threshold, boxes)
        self.journal = Journal(cache_root() / "checks" / name)
        if self.journal.folder.exists():
            log.info(f"Going on where the last check of {captions.path} stopped.")

    def prepare(self) -> None:
        """Load the models now, so that a failure to load is not reported as one row's error."""
        if self.photos:
            self.checker.prepare(_readable(self.photos), self.boxes)

    def spread(self, choice: CheckerChoice, accelerator: str, devices: int) -> None:
        """Fill the journal from several devices. `run` then finds its work done."""
        from fieldmark.captions.sharded import run_sharded

        if self.photos:
            start = partial(_start_worker, choice, self.threshold, self.boxes, self.journal.folder)
            run_sharded(start, list(self.photos.items()), accelerator, devices)

    def run(self, out: str | Path | None, kept: str | Path | None) -> Iterator[CheckedRow]:
        """Each row's record. After the last one, write the review page `out` and the rows that are kept."""
        records, chosen = [], {}
        for place, record in enumerate(self._records()):
            if out:
                records.append(record)
            if record["kept"]:
                chosen[place] = self.captions.rows[place].caption
            yield record
        if out:
            write_review_page(Path(out).expanduser(), self.captions, records, self.threshold, self.cut)
        if kept:
            self.captions.write(Path(kept).expanduser(), chosen)
        self.journal.remove()

    def _records(self) -> Iterator[CheckedRow]:
        """In the file's order, though a photo's captions are all checked when its first one is reached."""
        worker = PhotoWorker(self.checker, self.threshold, self.boxes, self.journal)
        waiting = {photo: len(captions) for photo, captions in self.photos.items()}
        verdicts: dict[Path, dict[str, VerdictOrError]] = {}
        with progress("checking", len(self.photos), "photo") as bar:
            for row in self.captions.rows:
                if row.error or not row.photo:
                    yield self._record(row, str(row.error))
                    continue
                if row.photo not in verdicts:
                    verdicts[row.photo] = worker(row.photo, self.photos[row.photo])
                    bar.update()
                yield self._record(row, verdicts[row.photo][row.caption])
                waiting[row.photo] -= 1
                if not waiting[row.photo]:
                    del verdicts[row.photo]

    def _record(self, row: CaptionRow, checked: VerdictOrError) -> CheckedRow:
        record: dict[str, Any] = {"row": row.number, "image": row.image}
        if isinstance(checked, str):
            if row.photo and row.photo.is_relative_to(cache_root()):  # an embedded photo's path tells the user nothing
                checked = checked.replace(str(row.photo), row.image)
            record |= {**unjudged(row.caption), "error": checked, "kept": not self.only_supported and _has_photo(row)}
        else:
            verdict = caption_verdict(checked["score"], self.threshold, self.cut, checked["unchecked"])
            is_kept = verdict == "supported" if self.only_supported else verdict != "doubted"
            record |= {**checked, "verdict": verdict, "error": None, "kept": is_kept}
        extra = {f"input_{name}" if name in record else name: cell for name, cell in row.extra.items()}
        return cast(CheckedRow, record | extra)


def _start_worker(choice: CheckerChoice, threshold: float, boxes: bool, journal: Path, device: str) -> PhotoWorker:
    checker = choice.load(device)
    checker.prepare(boxes=boxes)
    return PhotoWorker(checker, threshold, boxes, Journal(journal))


def _readable(photos: Iterable[Path]) -> Iterator[Path]:
    for photo in photos:
        with suppress(PhotoError):
            photo_key(photo)
            yield photo


def _has_photo(row: CaptionRow) -> bool:
    with suppress(PhotoError):
        return bool(row.photo and read_photo(row.photo))
    return False
