"""`rank`, with its memory and evidence, beside sentence-transformers' CrossEncoder on the same model."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download

from benchmarks.speed.race import race, summary
from benchmarks.tables import RUNS, measured, print_table
from datamodules.qa.pairs import Pair, question_numbers, read_pairs
from datamodules.qa.splits import keep_questions
from fieldmark.run_folder import RunFolder
from lightning_modules.qa.evaluation.ranking import average_precision, mean_over_questions
from lightning_modules.qa.predictor import QAPredictor

HEATS = 3  # each has a third of the questions
BACKENDS = Path(sys.prefix, "backends")  # see backends.txt
PEERS = {
    "defaults": "CrossEncoder, defaults",
    "torch": "… sorted batches of 16, in bf16 if native",
    "onnx-O3": "… and ONNX, optimised",
    "onnx-int8": "… and ONNX, int8",
    "openvino": "… and OpenVINO",
}
SMALL = 10  # rows of the file that start-up is timed on

Scorer = Callable[[Sequence[Pair]], list[float]]


def split_of(run: RunFolder, name: str) -> list[Pair]:
    return keep_questions(read_pairs(run.config["data"][name]), run.config["data"]["keep"])


def map_of(scores: Sequence[float] | torch.Tensor, pairs: Sequence[Pair]) -> float:
    labels, questions = torch.tensor([pair.label for pair in pairs]), torch.tensor(question_numbers(pairs))
    return mean_over_questions(average_precision, torch.as_tensor(scores), labels, questions)


def ours(run: RunFolder, precision: str) -> Scorer:
    model = QAPredictor.load(run.main, "cpu", precision)
    return lambda pairs: [record["score"] for record in model.rank(model.embed(list(pairs)))]


@contextmanager
def peer(run: RunFolder, setting: str) -> Iterator[Scorer]:
    encoder = run.manifest["inputs"]["qa"]["encoder"]
    source = str(Path(hf_hub_download(encoder["name"], "config.json", revision=encoder["revision"])).parent)
    line = [sys.executable, "-P", str(Path(__file__).with_name("crossencoder.py")), source, setting, str(RUNS / "peer")]
    paths = {} if setting in ("defaults", "torch") else {"PYTHONPATH": str(BACKENDS)}
    environment = os.environ | paths | {"CUDA_VISIBLE_DEVICES": "", "HF_HUB_OFFLINE": "1"}
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment) as process:

        def score(pairs: Sequence[Pair]) -> list[float]:
            print(json.dumps([[pair.question, pair.answer] for pair in pairs]), file=process.stdin, flush=True)
            for answer in process.stdout:
                if answer.startswith("scores:"):  # the libraries talk too
                    return json.loads(answer.removeprefix("scores:"))
            raise SystemExit(f"CrossEncoder failed with the setting {setting}.")

        yield score


def throughput(run: RunFolder, pairs: list[Pair]) -> None:
    numbers = question_numbers(pairs)
    heats = [[pair for pair, n in zip(pairs, numbers, strict=True) if n % HEATS == heat] for heat in range(HEATS)]
    with ExitStack() as stack:
        contenders = {"`rank`": ours(run, "auto"), "`rank --precision float32`": ours(run, "float32")}
        for setting, name in PEERS.items():
            contenders[name] = stack.enter_context(peer(run, setting))
            contenders[name](pairs[:1])  # one export at a time
        race(contenders, [pairs[:32]])
        laps = race(contenders, heats)
    raced = [pair for heat in heats for pair in heat]
    rows = (
        [
            name,
            summary([len(heat) / seconds for heat, seconds in zip(heats, own.seconds, strict=True)], ".0f"),
            own.over(laps["`rank`"]),
            f"{map_of([score for scores in own.results for score in scores], raced):.3f}",
        ]
        for name, own in laps.items()
    )
    print_table("`rank` on WikiQA test", ["", "Pairs a second", "Times as long", "MAP"], rows)


def start_up(run: RunFolder, pairs: list[Pair]) -> None:
    file = RUNS / "small.json"
    file.write_text(json.dumps([{"question": pair.question, "answer": pair.answer} for pair in pairs]))

    def command(_: int) -> None:
        line = [sys.executable, "-m", "fieldmark", "rank", str(run.path), str(file), "--json", "--device", "cpu"]
        subprocess.run(line, check=True, capture_output=True)

    def script(setting: str, _: int) -> None:
        with peer(run, setting) as score:
            score(pairs)

    scripts = {PEERS[setting]: partial(script, setting) for setting in ("defaults", "onnx-int8")}
    laps = race({"`rank`": command} | scripts, range(HEATS))
    rows = ([name, summary(own.seconds, ".1f"), own.over(laps["`rank`"])] for name, own in laps.items())
    print_table(f"From start to exit, on {len(pairs)} rows", ["", "Seconds", "Times as long"], rows)


def main() -> None:
    run = measured("qa/wikiqa")[0].runs[0]
    throughput(run, pairs := split_of(run, "test"))
    start_up(run, pairs[:SMALL])
