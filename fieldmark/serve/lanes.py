"""Queues of work, each with its own thread, so that slow work never holds up quick work."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, NamedTuple, TypeVar

from fieldmark.serve.replies import busy

T = TypeVar("T")
Options = TypeVar("Options")

FIRST_GUESS = 0.01  # seconds for work of size 1, which is about one short question
MEMORY = 0.98  # how much of the measured pace each finished job leaves in place
MOST_WAITING = 500
BATCH = 32


class Lane:
    """It refuses a job if, at the pace that it has measured, those ahead would take more than `patience` seconds."""

    def __init__(self, patience: float) -> None:
        self.patience, self._thread = patience, ThreadPoolExecutor(1)
        self._jobs, self._load = 0, 0.0
        self._seconds, self._done = 10 * FIRST_GUESS, 10.0

    async def run(self, work: Callable[[], T], size: float = 1, on_entry: Callable[[], None] = lambda: None) -> T:
        """There is always room behind one job, however long it is. `on_entry` is called unless it is refused."""
        if self._jobs >= MOST_WAITING or (self._jobs > 1 and self._load * self._seconds > self.patience * self._done):
            raise busy()
        on_entry()
        self._jobs, self._load = self._jobs + 1, self._load + size
        try:
            return await asyncio.wrap_future(self._thread.submit(self._timed, work, size))
        finally:
            self._jobs, self._load = self._jobs - 1, self._load - size

    def _timed(self, work: Callable[[], T], size: float) -> T:
        start = time.perf_counter()
        try:
            return work()
        finally:
            self._seconds = MEMORY * self._seconds + time.perf_counter() - start
            self._done = MEMORY * self._done + size


class _Waiting(NamedTuple, Generic[Options, T]):
    text: str
    options: Options
    result: Future[T]


class Batches(Generic[Options, T]):
    """Texts that arrive while the lane is at work are decided together next. None waits for others to arrive."""

    def __init__(self, lane: Lane, decide: Callable[[list[str], Options], Sequence[T]]) -> None:
        self._lane, self._decide = lane, decide
        self._waiting: deque[_Waiting[Options, T]] = deque()

    async def run(self, text: str, options: Options) -> T:
        own = _Waiting(text, options, Future[T]())
        return await self._lane.run(lambda: self._result(own), on_entry=lambda: self._waiting.append(own))

    def _result(self, own: _Waiting[Options, T]) -> T:
        while not own.result.done():
            batch = [self._waiting.popleft()]
            while self._waiting and len(batch) < BATCH and self._waiting[0].options == batch[0].options:
                batch.append(self._waiting.popleft())
            try:
                results = self._decide([each.text for each in batch], batch[0].options)
            except Exception as error:
                for each in batch:
                    each.result.set_exception(error)
            else:
                for each, result in zip(batch, results, strict=True):
                    each.result.set_result(result)
        return own.result.result()
