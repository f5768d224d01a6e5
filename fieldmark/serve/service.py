"""What the routes of one worker share: the model, the lanes, the inbox, and the thread that keeps them up to date."""

import logging
import multiprocessing
import signal
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, Generic

from fastapi import Request
from starlette.responses import Response
from typing_extensions import TypedDict

from fieldmark.evidence.rows import Record
from fieldmark.evidence.steps import Taught
from fieldmark.faq.entries import Entry
from fieldmark.faq.inbox import MOST_MESSAGES, Inbox
from fieldmark.io.errors import InputError
from fieldmark.serve.lanes import Lane
from fieldmark.serve.live import LiveModel, M
from fieldmark.serve.replies import Refusal, reply
from fieldmark.serve.settings import ALL_TEXT, TEXT_WITH_WORDS, WAIT_SECONDS, Settings

log = logging.getLogger(__name__)

POLL = 0.2  # seconds between looks at the folder
PURGE = 60  # seconds between sweeps of the inbox for messages whose time is up
LISTED_CHANGES = 50


class Changes(TypedDict):
    """`changed` has the first of the records that `teach --json` prints."""

    changed: list[dict[str, Any]]
    changed_count: int


class Saved(Taught, Changes):
    lesson: str | None  # its id; None if nothing changed


def has_token(request: Request) -> bool:
    return bool(request.state.has_token)


def size_of(texts: list[str], *, words: bool) -> float:
    """How much work these texts are, for a lane. Too much is refused."""
    characters, limit = sum(map(len, texts)), TEXT_WITH_WORDS if words else ALL_TEXT
    if characters > limit:
        advice = "Send less, or leave `words` out." if words else "Send less at once."
        raise Refusal(413, f"The texts have more than {limit:,} characters together. {advice}")
    return (len(texts) + characters / 100) * (10 if words else 1)


def changes(changed: list[Record]) -> Changes:
    return Changes(changed=changed[:LISTED_CHANGES], changed_count=len(changed))


class Service(Generic[M]):
    def __init__(self, settings: Settings) -> None:
        self.settings, self.live = settings, LiveModel[M](settings)
        self.quick, self.slow = Lane(WAIT_SECONDS), Lane(WAIT_SECONDS)  # short questions, and all other decisions
        self.lessons, self.lists, self.reviews = Lane(30), Lane(30), Lane(300)  # the token holder's
        self.inbox, self._unstored = Inbox(settings.model), deque[str](maxlen=MOST_MESSAGES)
        self._storing, self._stopped = threading.Lock(), threading.Event()
        self._follower = threading.Thread(target=self._follow, daemon=True)
        if settings.keep_days:
            self.inbox.add([], settings.keep_days)  # so that a place that cannot be written shows at once

    @property
    def model(self) -> M:
        return self.live.current

    async def lesson(self, action: Callable[[M], Taught]) -> Response:
        def work() -> Saved:
            def with_id(model: M) -> tuple[Taught, str | None]:
                before = len(model.history.lessons)
                return action(model), next((each["id"] for each in model.lessons[before:]), None)

            (outcome, lesson), changed = self.live.change(with_id)
            return {**outcome, "lesson": lesson, **changes(changed)}

        return reply(await self.lessons.run(work))

    def keep_unanswered(self, question: str) -> None:
        if self.settings.keep_days:
            self._unstored.append(question)

    def store_messages(self) -> None:
        with self._storing:
            questions = [self._unstored.popleft() for _ in range(len(self._unstored))]
            if kept := [each for each in questions if not self.model.history.has_forgotten(Entry(0, each))]:
                self.inbox.add(kept, self.settings.keep_days or 0)

    def start(self) -> None:
        self._follower.start()

    def stop(self) -> None:
        self._stopped.set()
        self._follower.join()
        self.store_messages()

    def _follow(self) -> None:
        parent, forgotten, purged, complaint = multiprocessing.parent_process(), None, 0.0, None
        while not self._stopped.wait(POLL):
            if parent and not parent.is_alive():  # it was killed, and this worker would keep its port
                return signal.raise_signal(signal.SIGTERM)
            self.live.refresh()
            try:
                self.store_messages()
                if (history := self.model.history).forgotten != forgotten or time.monotonic() > purged + PURGE:
                    forgotten, purged = history.forgotten, time.monotonic()
                    self.inbox.purge(history)
            except (InputError, OSError) as error:
                if complaint != (complaint := str(error)):
                    log.warning(f"The inbox cannot be written: {complaint}")
