"""A run that is killed inside an epoch goes on from that batch."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from fieldmark.lightning_modules.qa import MemoryQA
from fieldmark.lightning_modules.qa_stages import TuneEncoder
from safetensors.torch import load_file

from fieldmark import lightning_modules
from fieldmark.runs import checkpoints
from tests.runs.test_paper import write_asnq
from tests.standins import qa_rows, write_csv

# Each rank repeats its command, so this is a file.
DYING = """
import os, signal, sys
from fieldmark.cli.main import main
from fieldmark.runs import checkpoints
from fieldmark.lightning_modules import MemoryQA, TuneEncoder

def die(self, batch, index):
    if f"{type(self).__name__} {self.current_epoch} {index}" == os.environ["DIE_AT"]:
        self.trainer.strategy.barrier()
        os.kill(os.getpid(), signal.SIGKILL)

checkpoints.INTERVAL = 0
MemoryQA.on_train_batch_start = TuneEncoder.on_train_batch_start = die
main(sys.argv[1:])
"""


@pytest.fixture
def kill_at(monkeypatch):
    def run(place, *arguments):
        Path("dying.py").write_text(DYING)
        monkeypatch.setenv("DIE_AT", place)
        died = subprocess.run([sys.executable, "dying.py", *arguments], capture_output=True, text=True, timeout=600)
        assert died.returncode == -signal.SIGKILL, died.stderr

    return run


@pytest.fixture
def batches(monkeypatch):
    """The (epoch, batch) of each training step in this process. An entry in `stop` ends the run there, once."""
    seen = type("Seen", (list,), {"stop": None})()

    def note(self, batch, index):
        if (self.current_epoch, index) == seen.stop:
            seen.stop = None
            raise SystemExit(3)
        seen.append((self.current_epoch, index))

    for module in (MemoryQA, TuneEncoder):
        monkeypatch.setattr(module, "on_train_batch_start", note)
    return seen


def assert_same_weights(stage):
    ours, theirs = (
        {path.name: load_file(path) for path in Path(run, stage, "export").glob("*.safetensors")}
        for run in ("run", "unbroken")
    )
    assert ours
    torch.testing.assert_close(ours, theirs, atol=0, rtol=0)


def tuning(tiny):
    Path("tuning.yaml").write_text(
        "base: qa/custom\ntuning: {train_layers: all, lr: 0.01, min_questions: 0}\n"
        "stages: {tune: {model: {dropout: true}}}"
    )
    return ["run", "tuning.yaml", *tiny[1:]]


@pytest.mark.slow
def test_the_pass_over_asnq(cli, encoder, kill_at, batches, metrics):
    seeds = {"train": 5, "dev": 6}
    files = [f"asnq.{split}={write_asnq(Path(f'{split}.tsv'), qa_rows(20, seed))}" for split, seed in seeds.items()]
    files += [f"data.train={write_csv(Path('qa.csv'), qa_rows(20))}", "data.dev=null", "data.test=null"]
    quick = ["asnq.batch_size=16", "trainer.max_epochs=1", "trainer.accelerator=cpu", "wandb.mode=disabled"]
    line = ["run", "paper/wikiqa", f"encoder.name={encoder}", "encoder_lr=0.01", *files, *quick]
    kill_at("MemoryQA 0 3", *line, "--out", "run")
    cli(*line, "--out", "run", "--resume")
    assert batches[0] == (0, 3)
    cli(*line, "--out", "unbroken")
    assert_same_weights("transfer")
    assert metrics("run") == metrics("unbroken")


@pytest.mark.slow
def test_fine_tuning_on_two_ranks(command, tiny, kill_at):
    line = [*tuning(tiny), "trainer.devices=2", "trainer.strategy=ddp", "trainer.precision=bf16-mixed"]
    kill_at("TuneEncoder 0 3", *line, "--out", "run")
    assert torch.load("run/tune/checkpoints/last.ckpt", weights_only=True)["global_step"] == 3
    for out in ("run", "unbroken"):
        result = command(*line, "--out", out, "--resume")
        assert result.code == 0, result.err
    assert_same_weights("tune")


@pytest.mark.parametrize(
    ("overrides", "stop", "first"),
    [
        ([], (1, 2), (1, 2)),
        ([], (0, 5), (0, 5)),  # the epoch's last batch
        (["head=paper", "encoder.train_layers=all"], (1, 2), (1, 2)),
        (["trainer.accumulate_grad_batches=2"], (1, 3), (1, 2)),
        (["trainer.val_check_interval=2"], (1, 2), (1, 2)),
    ],
)
@pytest.mark.slow
def test_a_ranker_goes_on_from_the_batch(cli, tiny, batches, monkeypatch, overrides, stop, first):
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    line = ["run", *tiny, "trainer.max_epochs=3", *overrides]
    cli(*line, "--out", "unbroken")
    expected, batches.stop = batches[batches.index(first) :], stop
    cli(*line, "--out", "run", fails=True)
    batches.clear()
    cli(*line, "--out", "run", "--resume")
    assert batches == expected
    ours, theirs = (torch.load(f"{run}/qa/checkpoints/last.ckpt", weights_only=True) for run in ("run", "unbroken"))
    torch.testing.assert_close(ours["state_dict"], theirs["state_dict"], atol=0, rtol=0)
    assert_same_weights("qa")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("experiment", "module", "stage"),
    [
        ("tiny_faq", "MemoryFAQ", "faq"),
        ("tiny_foil", "PhraseCritic", "critic"),
        ("tiny_birds", "Explainer", "explainer"),
    ],
)
def test_every_other_model_goes_on_from_the_batch(cli, request, faq_run, monkeypatch, experiment, module, stage):
    seen, stops = [], [(1, 2)]

    def note(self, batch, index):
        if (self.current_epoch, index) in stops:
            raise SystemExit(3)
        seen.append((self.current_epoch, index))

    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    monkeypatch.setattr("fieldmark.io.sampling.ResumableSampler.stride", 2)
    monkeypatch.setattr(getattr(lightning_modules, module), "on_train_batch_start", note)
    line = ["run", *request.getfixturevalue(experiment), f"data.batch_size={8 if stage == 'faq' else 2}"]
    line += [f"data.train={faq_run.with_name('train.csv')}"] if stage == "faq" else []
    cli(*line, "--out", "run", fails=True)
    seen.clear(), stops.clear()
    cli(*line, "--out", "run", "--resume")
    assert seen[0] == (1, 2)
    cli(*line, "--out", "unbroken")
    assert_same_weights(stage)
