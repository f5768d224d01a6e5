import shutil
from pathlib import Path

import pytest
import torch
import transformers

from fieldmark.cli.main import main
from tests.photo_folders import draw_plates


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    """A DINOv2 whose patches know their own pixels and nothing else, so that it is plain which of them can decide."""
    torch.manual_seed(0)
    size = {"hidden_size": 48, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 128, "patch_size": 8}
    model = transformers.Dinov2Model(transformers.Dinov2Config(**size, initializer_range=0.2, layerscale_value=0.0))
    model.embeddings.position_embeddings.data.zero_()
    model.save_pretrained(folder := tmp_path_factory.mktemp("backbone"))
    return folder


@pytest.fixture(scope="session")
def tiny_regions(backbone):
    return [
        "explain/custom",
        f"vision.backbone={backbone}",
        "cells=12",
        "trainer.accelerator=cpu",
        "wandb.mode=disabled",
    ]


@pytest.fixture(scope="session")
def plates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plates")
    draw_plates(folder / "train")
    draw_plates(folder / "test", each=3, seed=1)
    return folder


@pytest.fixture(scope="session")
def plates_run(tiny_regions, plates, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "plates"
    main(["run", *tiny_regions, f"data.train={plates}", "--out", str(out)])
    return out


@pytest.fixture
def run(plates_run):
    """A copy, to teach."""
    return Path(shutil.copytree(plates_run, "run"))
