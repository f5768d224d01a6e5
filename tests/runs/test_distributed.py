"""Two CPU processes, through the real command."""

import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

from fieldmark.evidence.memory import EvidenceMemory, Write
from tests.standins import qa_rows, write_csv

pytestmark = pytest.mark.slow

TWO = ["trainer.devices=2", "trainer.strategy=ddp", "trainer.accelerator=cpu"]
SPY = '''
import torch
from fieldmark.lightning_modules import MemoryQA

class Spy(MemoryQA):
    """Saves what this rank alone saw of the last step."""

    def on_train_batch_end(self, *arguments):
        before = self.head.memory.cells.clone()
        super().on_train_batch_end(*arguments)
        torch.save([before, list(self.write), self.head.memory.cells], f"rank{self.global_rank}.pt")
'''


def test_two_ranks_share_one_run_one_memory_and_the_scores_of_one(command, cli, tiny, metrics):
    Path("spy.py").write_text(SPY)
    options = [
        "stages.qa.module=spy.Spy",
        "revive_after=0",
        "wandb.mode=offline",
        f"data.test={write_csv(Path('odd.csv'), qa_rows(12, seed=1, noise=0.3)[:41])}",
    ]
    result = command("run", *tiny, *TWO, *options, FIELDMARK_CACHE="cold")
    assert result.code == 0, result.err
    assert result.out.count("Scores on") == 1
    (run,) = Path("runs/qa-custom").glob("2*")
    assert len(list(run.glob("wandb/offline-run-*"))) == 1
    assert len(list(Path("cold").rglob("*.safetensors"))) == 2

    (before, first, after), (_, second, also_after) = (torch.load(f"rank{rank}.pt") for rank in (0, 1))
    memory = EvidenceMemory(before.shape[1], 4, 1.0)
    memory.cells.copy_(before)
    for write in (first, second):
        memory.commit(Write(*write))
    assert torch.equal(after, also_after)
    torch.testing.assert_close(after, memory.cells)

    sizes = json.loads((run / "run.json").read_text())["inputs"]["qa"]["data"]
    assert sizes["test"]["pairs"] % 2, "the shards should be uneven"
    assert "--trust" in cli("test", run, fails=True).err
    (alone,) = command("test", run, "--trust", "--json").records
    assert alone == pytest.approx({name: metrics(run)[name] for name in alone})


def test_fine_tuning_on_two_ranks_in_bf16(command, tiny, metrics):
    clean = write_csv(Path("clean.csv"), qa_rows(40, seed=1))
    options = ["head=paper", "encoder.train_layers=all", "trainer.precision=bf16-mixed", f"data.test={clean}"]
    result = command("run", *tiny, *TWO, *options, "--out", "run")
    assert result.code == 0, result.err
    assert metrics("run")["test/map"] > metrics("run")["test/random_order/map"] + 0.2


@pytest.mark.parametrize(("experiment", "main"), [("tiny_birds", "test/cs"), ("tiny_foil", "test/foil_accuracy")])
def test_photos_on_two_ranks_in_bf16_score_as_on_one(request, command, metrics, experiment, main):
    """11 and 13 test photos. Scoring is in float32, whatever training was in."""
    options = [*request.getfixturevalue(experiment), "trainer.precision=bf16-mixed", "trainer.max_epochs=3"]
    result = command("run", *options, *TWO, "--out", "run", FIELDMARK_CACHE="cold")
    assert result.code == 0, result.err
    (alone,) = command("test", "run", "--json", FIELDMARK_CACHE="cold").records
    assert main in alone
    assert alone == pytest.approx({name: metrics("run")[name] for name in alone}, abs=1e-4)


def test_two_nodes_under_torchrun(cli, tiny, metrics):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = ["--master-addr=127.0.0.1", f"--master-port={free.getsockname()[1]}"]

    def node(rank):
        launcher = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", f"--node-rank={rank}", *address]
        line = [
            *launcher,
            "-m",
            "fieldmark",
            "run",
            *tiny,
            "trainer.num_nodes=2",
            "trainer.strategy=ddp",
            "--out",
            "run",
        ]
        return subprocess.run(line, capture_output=True, text=True, timeout=300)

    with ThreadPoolExecutor() as pool:
        first, second = pool.map(node, (0, 1))
    assert (first.returncode, second.returncode) == (0, 0), first.stderr + second.stderr
    assert "Scores on" in first.stdout and not second.stdout
    assert torch.load("run/qa/checkpoints/last.ckpt", weights_only=True)["global_step"] == 4 * 3  # 6 steps on one
    assert cli("test", "run", "--json").records[0]["test/map"] == pytest.approx(metrics("run")["test/map"])
