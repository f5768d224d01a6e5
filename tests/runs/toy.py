"""Two tiny stages for the runner's tests. The weight grows by 1 an epoch, and is best at `peak`."""

import os
import time
from pathlib import Path

import torch
import yaml
from fieldmark.lightning_modules.stage import StageModule
from lightning import LightningDataModule
from torch.utils.data import DataLoader


def write_experiment(module=__name__):
    """`toy.yaml` and its data, in the working folder. Returns the start of the command that runs it."""
    for split in ("train", "test"):
        Path(f"{split}.txt").write_text(split)
    grow = {
        "module": f"{module}.Grow",
        "model": "${model.grow}",
        "actions": ["fit", "validate"],
        "monitor": "dev/score",
    }
    scale = {"module": f"{module}.Scale", "model": {"factor": "${model.factor}"}, "actions": ["test"]}
    config = {
        "data": {"train": "train.txt", "test": "test.txt", "seed": "${seed}"},
        "model": {"grow": {"peak": 2, "revision": "first"}, "factor": 10},
        "trainer": {"max_epochs": 4, "accelerator": "cpu", "log_every_n_steps": 1},
        "wandb": {"mode": "disabled"},
        "stages": {
            name: stage | {"datamodule": f"{module}.Ones"} for name, stage in (("grow", grow), ("scale", scale))
        },
    }
    Path("toy.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return ["run", "toy.yaml"]


class Ones(LightningDataModule):
    def __init__(self, train: Path, test: Path, seed: int):
        super().__init__()
        self.hashes = {"train": {"hash": f"{train.read_text()} {seed}"}, "test": {"hash": test.read_text()}}

    def provenance(self):
        return {"data": self.hashes}

    def train_dataloader(self):
        return DataLoader(torch.ones(2 * self.trainer.world_size))

    val_dataloader = test_dataloader = train_dataloader


class Grow(StageModule):
    """In the middle of epoch $TOY_STOP_AT it fails. In that of $TOY_WAIT_AT it waits for the file `go`."""

    writes = ("weight",)

    def __init__(self, peak: int, revision: str):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.peak, self.revision = peak, revision

    def provenance(self):
        return {"encoder": {"revision": self.revision}}

    def training_step(self, batch, index):
        epoch = str(self.current_epoch + 1)
        if index == 1 and epoch == os.environ.get("TOY_STOP_AT"):
            raise SystemExit(3)
        if index == 1 and epoch == os.environ.get("TOY_WAIT_AT"):
            Path(f"waiting-{self.global_rank}-{os.getpid()}").touch()
            deadline = time.monotonic() + 300
            while not Path("go").exists() and time.monotonic() < deadline:
                time.sleep(0.05)
        return -self.weight * batch.mean()

    def validation_step(self, batch):
        self.log("dev/score", -(self.weight - self.peak).abs(), sync_dist=True)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.5)

    def export(self, folder):
        (folder / "export").mkdir(exist_ok=True)
        (folder / "export/weight.json").write_text(str(self.weight.item()))


class Scale(StageModule):
    reads = ("weight",)

    def __init__(self, factor: int):
        super().__init__()
        self.factor = factor

    def test_step(self, batch):
        weight = float((self.inputs["weight"] / "export/weight.json").read_text())
        self.log("test/value", weight * self.factor, sync_dist=True)
