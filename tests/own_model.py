"""A user's own model, as released docs/extending.md allows one: plain Lightning classes with every optional hook."""

import json
from pathlib import Path

import torch
from lightning import LightningDataModule, LightningModule
from torch.utils.data import DataLoader


class Numbers(LightningDataModule):
    def __init__(self, count: int):
        super().__init__()
        self.numbers = torch.linspace(0, 1, count)

    def provenance(self):
        return {"numbers": len(self.numbers)}

    def train_dataloader(self):
        return DataLoader(self.numbers, batch_size=4)

    test_dataloader = train_dataloader


class Mean(LightningModule):
    def __init__(self, lr: float):
        super().__init__()
        self.mean = torch.nn.Parameter(torch.zeros(()))
        self.lr = lr
        self.summary = {"parameters": 1.0}

    def provenance(self):
        return {"revision": "first"}

    @classmethod
    def from_export(cls, folder, **arguments):
        module = cls(**arguments)
        module.mean.data.fill_(float(Path(folder, "mean.txt").read_text()))
        return module

    def training_step(self, batch):
        return (batch - self.mean).square().mean()

    def test_step(self, batch):
        self.log("test/error", (batch - self.mean).abs().mean())

    def on_fit_end(self):
        folder = Path(self.trainer.default_root_dir)
        errors = (self.trainer.datamodule.numbers - self.mean).abs().tolist()
        table = {"kind": "Table", "title": "The learnt mean", "columns": ["mean"], "rows": [[self.mean.item()]]}
        (folder / "mean.txt").write_text(str(self.mean.item()))
        (folder / "sections.json").write_text(json.dumps([table]))
        (folder / "per_example.json").write_text(json.dumps({"metric": "test/error", "data": "all", "values": errors}))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.lr)
