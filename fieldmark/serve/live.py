"""The served model, kept in step with its folder: lessons from here or elsewhere, and a new model in its place."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from fieldmark.api.loading import MODEL_FILES, load
from fieldmark.evidence.lessons import LOG, History
from fieldmark.evidence.model import EvidenceModel
from fieldmark.evidence.rows import Record
from fieldmark.evidence.takeover import lacks_lessons
from fieldmark.io.errors import InputError, first_line
from fieldmark.io.files import file_stamp, write_text
from fieldmark.io.saved import SETTINGS
from fieldmark.runs.model_folder import TAUGHT_KINDS, ExportFolder, ModelFolder
from fieldmark.serve.replies import Refusal
from fieldmark.serve.settings import Settings

log = logging.getLogger(__name__)

M = TypeVar("M", bound=EvidenceModel[Any])
T = TypeVar("T")

QUIET = 0.3  # seconds for which a folder's files must stay as they are, before it counts as written
PATIENCE = 30  # seconds that a lesson waits for a folder that is being replaced
RETRY = 30  # seconds until a folder that could not be loaded is tried again, unless it changes


class _Failure(NamedTuple):
    files: object
    time: float
    message: str


class LiveModel(Generic[M]):
    """`current` never changes. A lesson is taught to a copy, which takes its place once the lesson is on disk."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self._lock = settings, threading.Lock()
        self.kind = ModelFolder.open(settings.model, *TAUGHT_KINDS).saved().kind
        self.loads = 1  # of a whole model
        self._failure: _Failure | None = None
        self._place, self._note = self._locate(), settings.model.with_name(f".{settings.model.name}.served")
        self.current: M = self._load()
        with suppress(InputError, OSError):  # the folder may be read-only
            self.current.save()  # which finishes an erasure that was interrupted, and otherwise writes nothing
        if self._note.is_file() and (earlier := self._history_of(Path(self._note.read_text("utf-8")))):
            log.info(f"The link has moved. Lessons taken over: {self.current.take_over(earlier):,}.")
        self._write_note()
        self.current.predictor.prepare()

    def refresh(self) -> None:
        """If the folder cannot be read, the model in memory goes on answering."""
        with self._lock, suppress(Refusal):
            self._refresh()

    def change(self, action: Callable[[M], T]) -> tuple[T, list[Record]]:
        """Teach, forget or undo, and save. Returns what `action` did, and the decisions that changed."""
        with self._lock:
            deadline = time.monotonic() + PATIENCE
            while True:
                self._wait_for_folder(deadline)
                loads = self.loads
                try:
                    return self._change(action)
                except (InputError, Refusal):
                    if self._is_as_it_was(loads) or time.monotonic() > deadline:
                        raise

    def _change(self, action: Callable[[M], T]) -> tuple[T, list[Record]]:
        result = action(model := self.current.reloaded())
        try:
            changed = model.save()
        except (InputError, OSError) as error:
            raise Refusal(503, f"That was not saved: {error}") from None
        if not lacks_lessons(model.history, self.current.history):  # else it was saved in a folder that just came
            model.predictor.prepare()
            self.current = model
        with suppress(Refusal):
            self._refresh()
        return result, changed

    def _wait_for_folder(self, deadline: float) -> None:
        while True:
            try:
                return self._refresh()
            except Refusal:
                if time.monotonic() > deadline or self._is_stuck():
                    raise
                time.sleep(QUIET)

    def _is_as_it_was(self, loads: int) -> bool:
        """If not, a lesson may have failed only because the folder was replaced under it."""
        with suppress(Refusal):
            self._refresh()
            return self.loads == loads
        return False

    def _is_stuck(self) -> bool:
        """Whether the folder is there, could not be loaded, and has not changed for a while."""
        if not (failure := self._failure) or not self.settings.model.exists():
            return False
        return failure.files == self._files() and time.monotonic() > failure.time + 10 * QUIET

    def _refresh(self) -> None:
        try:
            model = self.current.reloaded() if self._locate() == self._place else None
            if model is None or lacks_lessons(model.history, self.current.history):
                model = self._replacement()
            if model.predictor is not self.current.predictor:
                model.predictor.prepare()
            self.current, self._failure = model, None
        except Refusal:
            raise
        except Exception as error:  # half-copied files can fail in any way
            message = f"{self.settings.model} cannot be taught or swapped in: {first_line(error)}"
            if not self._failure or self._failure.message != message:
                log.warning(f"{message}\nThe model that was loaded before goes on answering.")
            self._failure = _Failure(self._files(), time.monotonic(), message)
            raise Refusal(503, message) from None

    def _replacement(self) -> M:
        """The model that is in the folder now, with the lessons that it lacks."""
        files, failure = self._files(), self._failure
        if failure and failure.files == files and time.monotonic() < failure.time + RETRY:
            raise Refusal(503, failure.message)
        time.sleep(QUIET)
        if self._files() != files:
            raise Refusal(503, f"{self.settings.model} is being replaced. Try again in a moment.")
        place = self._locate()
        known, stored = self.current.history, self._history_of(self._place[0])
        history = stored if stored and not lacks_lessons(stored, known) else known  # the old folder's may be later
        if isinstance(folder := ModelFolder.open(place[0], self.kind), ExportFolder):
            folder.claim_lessons(known.salt)
            place = self._locate()
        model = self._load()
        taken = model.take_over(history)
        self._place, self.loads = place, self.loads + 1
        self._write_note()
        log.info(f"Now serving {place[0]}. Lessons taken over: {taken:,}.")
        return model

    def _history_of(self, earlier: Path) -> History | None:
        """Of the folder that a link led to before, if that is another one, and is still there."""
        with suppress(InputError, OSError):
            if earlier != self.settings.model.resolve():
                return ModelFolder.open(earlier, self.kind).history()
        return None

    def _write_note(self) -> None:
        """Beside a link: where it leads, in case it moves while no server runs."""
        if self.settings.model.is_symlink():
            with suppress(OSError):
                write_text(self._note, str(self._place[0]))

    def _load(self) -> M:
        settings = self.settings
        model = load(settings.model, device=settings.device, precision=settings.precision, trust=settings.trust)
        model.origin = "the server"
        return model

    def _locate(self) -> tuple[Path, object]:
        """The folder, and what changes when another model is put there. A lesson changes neither."""
        path = self.settings.model.resolve()
        return path, [file_stamp(path / name) for name in MODEL_FILES if name != SETTINGS]

    def _files(self) -> object:
        path = self.settings.model.resolve()
        found: list[Path] = []
        with suppress(OSError):
            found += [file for depth in ("*", "*/*", "*/export/*") for file in path.glob(depth)]
        return path, {file: file_stamp(file) for file in found if not file.name.startswith(LOG)}
