"""`rank`, with its memory and evidence, beside sentence-transformers' CrossEncoder on the same model."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from huggingface_hub import hf_hub_download
from numpy.typing import ArrayLike

import fieldmark
from benchmarks.speed.race import race, summary
from benchmarks.tables import RUNS, measured, print_table
from fieldmark.qa.measures import average_precision, mean_over_questions
from fieldmark.qa.pairs import Pair, question_numbers, read_pairs
from fieldmark.qa.splits import keep_questions
from fieldmark.runs.folder import RunFolder

HEATS = 3  # each has a third of the questions
BACKENDS = Path(sys.prefix, "backends")  # see backends.txt
PEERS = {
    "defaults": "CrossEncoder, defaults",
    "torch": "… sorted batches of 16, in bf16 if native",
    "onnx-O3": "… and ONNX, optimised",
    "onnx-int8": "… and ONNX, int8",
    "openvino": "… and OpenVINO",
}

Scorer = Callable[[Sequence[Pair]], list[float]]


def split_of(run: RunFolder, name: str) -> list[Pair]:
    return keep_questions(read_pairs(run.config["data"][name]), run.config["data"]["keep"])


def map_of(scores: ArrayLike, pairs: Sequence[Pair]) -> float:
    return mean_over_questions(average_precision, scores, [pair.label for pair in pairs], question_numbers(pairs))


def ours(folder: Path, precision: str) -> Scorer:
    model = fieldmark.load(folder, device="cpu", precision=precision).predictor
    return lambda pairs: [record["score"] for record in model.rank(pairs, model.encode(pairs))]


def peer_command(run: RunFolder, setting: str) -> tuple[list[str], dict[str, str]]:
    """The command line, and its environment."""
    encoder = run.manifest["inputs"]["qa"]["encoder"]
    source = str(Path(hf_hub_download(encoder["name"], "config.json", revision=encoder["revision"])).parent)
    line = [sys.executable, "-P", str(Path(__file__).with_name("crossencoder.py")), source, setting, str(RUNS / "peer")]
    paths = {} if setting in ("defaults", "torch") else {"PYTHONPATH": str(BACKENDS)}
    return line, os.environ | paths | {"CUDA_VISIBLE_DEVICES": "", "HF_HUB_OFFLINE": "1", "ORT_DISABLE_TELEMETRY": "1"}


@contextmanager
def peer(run: RunFolder, setting: str) -> Iterator[Scorer]:
    line, environment = peer_command(run, setting)
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment) as process:

        def score(pairs: Sequence[Pair]) -> list[float]:
            print(json.dumps([[pair.question, pair.answer] for pair in pairs]), file=process.stdin, flush=True)
            for answer in process.stdout:
                if answer.startswith("scores:"):  # the libraries talk too
                    return json.loads(answer.removeprefix("scores:"))
            raise SystemExit(f"CrossEncoder failed with the setting {setting}.")

        yield score


def throughput(
    run: RunFolder, pairs: list[Pair], contenders: dict[str, Scorer], settings: Sequence[str], count: int = HEATS
) -> None:
    """Times are given as multiples of the first contender's."""
    numbers, first = question_numbers(pairs), next(iter(contenders))
    heats = [[pair for pair, n in zip(pairs, numbers, strict=True) if n % count == heat] for heat in range(count)]
    with ExitStack() as stack:
        for setting in settings:
            contenders[PEERS[setting]] = stack.enter_context(peer(run, setting))
            contenders[PEERS[setting]](pairs[:1])  # one export at a time
        race(contenders, [pairs[:32]])
        laps = race(contenders, heats)
    raced = [pair for heat in heats for pair in heat]
    rows = (
        [
            name,
            summary([len(heat) / seconds for heat, seconds in zip(heats, own.seconds, strict=True)], ".0f"),
            own.over(laps[first]),
            f"{map_of([score for scores in own.results for score in scores], raced):.3f}",
        ]
        for name, own in laps.items()
    )
    print_table("`rank` on WikiQA test", ["", "Pairs a second", "Times as long", "MAP"], rows)


def main() -> None:
    run = measured("qa/wikiqa")[0].runs[0]
    contenders = {"`rank`": ours(run.path, "auto"), "`rank --precision float32`": ours(run.path, "float32")}
    throughput(run, split_of(run, "test"), contenders, list(PEERS))
