"""`fieldmark serve` on BANKING77, on loopback, beside a FastAPI handler round sentence-transformers.

The clients share the machine with the server. Each sends its next question as soon as it has an answer. It needs Linux.
"""

import asyncio
import json
import os
import random
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count, cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np

import fieldmark
from benchmarks.faq_data import intents
from benchmarks.speed.export import exported
from benchmarks.speed.race import summary
from benchmarks.tables import measured, print_table
from fieldmark.evidence.lessons import LOG
from fieldmark.faq.entries import Entry
from fieldmark.faq.tables import read_entries
from fieldmark.io.defaults import defaults

CLIENTS, HEATS, SECONDS = 16, 3, 15
REQUESTS, SAMPLES = 100_000, 10  # of the test of memory
TOKEN = "benchmark"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Server(NamedTuple):
    port: int
    process: subprocess.Popen[bytes]
    seconds: float  # until its first answer
    folder: Path | None = None

    def megabytes(self, field: str = "VmRSS") -> float:
        return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[0]) / 976.56


class Heat(NamedTuple):
    rate: float  # answers a second
    median: float  # milliseconds, as are the next two
    p99: float
    lesson: float


class Client:
    """HTTP on one connection, in few lines, so that the clients leave the cores to the server."""

    def __init__(self, streams: tuple[asyncio.StreamReader, asyncio.StreamWriter]) -> None:
        self.reader, self.writer = streams

    async def post(self, path: str, body: object) -> float:
        """The seconds that it took. Anything but success stops the benchmark."""
        content, start = json.dumps(body).encode(), time.perf_counter()
        head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {TOKEN}\r\n"
        self.writer.write(
            f"{head}Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n".encode() + content
        )
        reply = await self.reader.readuntil(b"\r\n\r\n")
        text = await self.reader.readexactly(int(re.findall(rb"content-length: (\d+)", reply)[0]))
        if not reply.startswith(b"HTTP/1.1 200"):
            raise RuntimeError(f"{path}: {reply[:40]!r} {text[:200]!r}")
        return time.perf_counter() - start


async def load(
    port: int, questions: Iterator[str], seconds: float, lessons: Iterator[Entry] | None, pause: float
) -> Heat:
    """Until the questions or the seconds run out. A lesson is sent each `pause` seconds."""
    start, waits, taught = time.perf_counter(), list[float](), list[float]()

    async def ask() -> None:
        client = Client(await asyncio.open_connection("127.0.0.1", port))
        while time.perf_counter() < start + seconds and (question := next(questions, None)):
            waits.append(await client.post("/ask", {"question": question}))
        client.writer.close()

    async def teach(rows: Iterator[Entry]) -> None:
        for row in rows:
            client = Client(await asyncio.open_connection("127.0.0.1", port))
            taught.append(await client.post("/teach", {"rows": [{"question": row.question, "label": row.label}]}))
            client.writer.close()
            await asyncio.sleep(pause - taught[-1])

    teacher = asyncio.create_task(teach(lessons or iter(())))
    await asyncio.gather(*(ask() for _ in range(CLIENTS)))
    rate = len(waits) / (time.perf_counter() - start)
    teacher.cancel()
    with suppress(asyncio.CancelledError):
        await teacher
    return Heat(rate, *1000 * np.percentile(waits, [50, 99]), 1000 * float(np.median(taught or [0])))


@contextmanager
def serving(line: Sequence[object], environment: Mapping[str, str]) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    async def first_answer() -> None:
        await Client(await asyncio.open_connection("127.0.0.1", port)).post("/ask", {"question": "Hi, my crad is lost"})

    start, quiet = time.perf_counter(), subprocess.DEVNULL
    command = [sys.executable, "-m", *map(str, line), "--port", str(port)]
    with subprocess.Popen(command, env={**os.environ, **environment}, stdout=quiet, stderr=quiet) as process:
        try:
            while process.poll() is None:
                with suppress(ConnectionError):
                    asyncio.run(first_answer())
                    break
                time.sleep(0.01)
            yield Server(port, process, time.perf_counter() - start)
        finally:
            process.terminate()


@contextmanager
def ours(export: Path, *options: str) -> Iterator[Server]:
    """On a copy, since it is taught."""
    with tempfile.TemporaryDirectory() as scratch:
        line = ["fieldmark", "serve", shutil.copytree(export, Path(scratch, "model")), *options]
        with serving(line, {"FIELDMARK_TOKEN": TOKEN}) as server:
            yield server._replace(folder=Path(scratch, "model"))


def race(export: Path, questions: Sequence[str], lessons: Sequence[Entry]) -> None:
    rows = str(len(read_entries(intents("banking77", "train"))))
    peer = ["uvicorn", "benchmarks.speed.plain_server:app", "--no-access-log"]
    usual = {"PEER_MODEL": defaults("qa/faq", "model.encoder")["name"], "PEER_ROWS": rows}
    contenders = {
        "`serve`": (lambda: ours(export), 0),
        "… with a lesson each second": (lambda: ours(export), 1),
        "… with five lessons a second, or as many as it takes": (lambda: ours(export), 0.2),
        "sentence-transformers, in FastAPI's threads": (lambda: serving(peer, usual), 0),
        "… with one torch thread each": (lambda: serving(peer, usual | {"OMP_NUM_THREADS": "1"}), 0),
        "… one request at a time": (lambda: serving(peer, usual | {"PEER_IN_TURN": "1"}), 0),
    }
    figures: dict[str, list[tuple[float, ...]]] = {name: [] for name in contenders}
    for _ in range(HEATS):
        for name, (start, pause) in contenders.items():
            with start() as server:
                asyncio.run(load(server.port, cycle(questions[::-1]), 1, None, 0))
                heat = asyncio.run(
                    load(server.port, cycle(questions), SECONDS, iter(lessons) if pause else None, pause)
                )
                figures[name].append((*heat, heat.p99 / heat.median, server.seconds, server.megabytes("VmHWM")))
    forms = {"Answers a second": ".0f", "Median, ms": ".0f", "99th percentile, ms": ".0f", "A lesson, ms": ".0f"}
    forms |= {"99th over median": ".1f", "Seconds to the first answer": ".1f", "Peak MB": ".0f"}
    table = []
    for name, heats in figures.items():
        columns = zip(np.array(heats).T.tolist(), forms.values(), strict=True)
        table.append([name, *(summary(own, form) if any(own) else "" for own, form in columns)])
    print_table(f"{CLIENTS} clients; the median and range of {HEATS} heats", ["", *forms], table)


def memory(export: Path, questions: Sequence[str], lessons: Sequence[Entry]) -> None:
    """No question is asked twice, so any cache would grow."""
    numbers, taught, sizes = count(), iter(lessons), []
    with ours(export, "--inbox") as server:
        for _ in range(SAMPLES):
            some = (f"{questions[(n := next(numbers)) % len(questions)]} {n}" for _ in range(REQUESTS // SAMPLES))
            asyncio.run(load(server.port, some, np.inf, taught, 2))
            sizes.append(f"{server.megabytes():.0f}")
        columns = [f"{REQUESTS // SAMPLES * (sample + 1):,}" for sample in range(SAMPLES)]
        title = "MB after so many requests, with an inbox and a lesson each two seconds"
        print_table(title, [*columns, "Peak"], [[*sizes, f"{server.megabytes('VmHWM'):.0f}"]])


def following(export: Path, lessons: Sequence[Entry]) -> None:
    """How long a server under load takes to follow another process that writes to its folder."""

    async def health(port: int) -> str:
        return (await asyncio.to_thread(DIRECT.open, f"http://127.0.0.1:{port}/health")).read().decode()

    async def measure(port: int, folder: Path) -> dict[str, list[float]]:
        model, log = fieldmark.load(folder), folder / LOG
        busy = asyncio.create_task(load(port, cycle(entry.question for entry in lessons[100:]), np.inf, None, 0))
        delays: dict[str, list[float]] = {"A taught row": [], "A forgotten row": []}
        for entry in lessons[:10]:
            for own, action in zip(delays.values(), (model.teach, model.forget), strict=True):
                await asyncio.to_thread(action, [{"question": entry.question, "label": entry.label}])
                before = await health(port)
                saving = asyncio.create_task(asyncio.to_thread(model.save))
                while await health(port) == before:
                    await asyncio.sleep(0.02)
                own.append(time.time() - log.stat().st_mtime)
                await saving
                while model.version not in await health(port):  # an erasure changes it a second time
                    await asyncio.sleep(0.02)
        busy.cancel()
        return delays

    with ours(export) as server:
        delays = asyncio.run(measure(server.port, server.folder))
    print_table(
        "Seconds from the write until a busy server follows", list(delays), [list(map(summary, delays.values()))]
    )


def traffic() -> tuple[list[str], list[Entry]]:
    """Test rows: most are asked, and the others taught. So no question is a stored one, which would be quicker."""
    tested = read_entries(intents("banking77", "test"))
    random.Random(0).shuffle(tested)
    return [entry.question for entry in tested[500:]], tested[:500]


def main() -> None:
    (group,) = measured("qa/banking77", seeds=[0])
    export = exported(group.runs[0], "banking77")
    race(export, *traffic())
    following(export, traffic()[1])
    memory(export, *traffic())
