import gc
import json
import logging
import os
import subprocess
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

import fieldmark
from fieldmark.cli.main import main
from fieldmark.explain.drawn import draw_birds
from tests.photo_folders import draw_plates, save_patch_backbone
from tests.servers import Server
from tests.standins import (
    FAQ_HEADER,
    TOPICS,
    intent_rows,
    qa_rows,
    save_backbone,
    save_encoder,
    save_grounder,
    write_csv,
    write_foil,
)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"  # so that the stand-ins' `precision: auto` is float32 on every CPU

ROOT = Path(__file__).parents[1]


def pytest_itemcollected(item):
    if {"command", "serve"} & set(item.fixturenames):  # each of its processes spends seconds on imports
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def _sandbox(tmp_path_factory):
    """No test touches the user's cache, runs or W&B account."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            patch.delenv(name)
        patch.delenv("FIELDMARK_ENCODING", raising=False)
        patch.delenv("FIELDMARK_TOKEN", raising=False)
        for name in ("FIELDMARK_CACHE", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR", "NETRC"):
            patch.setenv(name, str(home / name.lower()))
        patch.setenv("PYTHONPATH", str(ROOT))  # for the processes that import a test's own classes
        patch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
        yield


@pytest.fixture(scope="module", autouse=True)
def _quick_collections():
    """Each stage of a run ends with a collection. Walking the libraries' objects would be half of a tiny run."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def real_data():
    root = Path(os.environ.get("FIELDMARK_DATA") or "data")
    if not (ROOT / root / "wikiqa").exists():
        pytest.skip("needs the real data: make test DATA=…")
    return ROOT / root


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return save_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    return write_csv(tmp_path_factory.mktemp("data") / "qa.csv", qa_rows(noise=0.1))


@pytest.fixture(scope="session")
def tiny(encoder, table):
    """The arguments of a run that takes a second."""
    return [
        "qa/custom",
        f"data.train={table}",
        f"model.encoder.name={encoder}",
        *("cells=4", "l2=1", "data.batch_size=8", "trainer.max_epochs=4", "trainer.accelerator=cpu"),
        "wandb.mode=disabled",
    ]


@pytest.fixture(scope="session")
def trained(tiny, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "trained"
    main(["run", *tiny, "--out", str(out)])
    return out


@pytest.fixture(scope="session")
def tiny_faq(encoder):
    settings = ["cells=4", "data.batch_size=32", "trainer.max_epochs=3", "trainer.accelerator=cpu"]
    return ["qa/faq", f"encoder.name={encoder}", *settings, "wandb.mode=disabled"]


@pytest.fixture(scope="session")
def faq_run(tiny_faq, tmp_path_factory):
    """It has train.csv and test.csv beside it."""
    folder = tmp_path_factory.mktemp("faq")
    train = write_csv(folder / "train.csv", intent_rows(), FAQ_HEADER)
    test = write_csv(folder / "test.csv", intent_rows(TOPICS, 3, seed=1), FAQ_HEADER)
    main(["run", *tiny_faq, f"data.train={train}", f"data.test={test}", "--out", str(folder / "run")])
    return folder / "run"


@pytest.fixture(scope="session")
def grounder(tmp_path_factory):
    return save_grounder(tmp_path_factory.mktemp("grounder"))


@pytest.fixture(scope="session")
def eyes(grounder, tmp_path_factory):
    """The overrides that make any explanation experiment tiny."""
    backbone = save_backbone(tmp_path_factory.mktemp("backbone"))
    models = [f"vision.grounder={grounder}", f"vision.backbone={backbone}", "data.tagger=lexicon"]
    sizes = ["explainer.hidden=64", "critic.hidden=32", "select.candidates=30"]
    return [*models, *sizes, "trainer.accelerator=cpu", "wandb.mode=disabled"]


@pytest.fixture(scope="session")
def birds(tmp_path_factory):
    draw_birds(root := tmp_path_factory.mktemp("birds"), train=8, test=3)
    listing = root / "CUB_200_2011/images.txt"
    listing.write_text("".join(listing.read_text().splitlines(keepends=True)[:-1]))  # 11 test photos: uneven shards
    return root


@pytest.fixture(scope="session")
def tiny_birds(eyes, birds):
    return ["demo/birds", f"data.root={birds}", *eyes, "epochs.critic=6"]


@pytest.fixture(scope="session")
def explained(tiny_birds, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "birds"
    main(["run", *tiny_birds, "wandb.mode=offline", "--out", str(out)])
    return out


@pytest.fixture(scope="session")
def patch_backbone(tmp_path_factory):
    return save_patch_backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture(scope="session")
def tiny_regions(patch_backbone):
    return [
        "explain/custom",
        f"vision.backbone={patch_backbone}",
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


@pytest.fixture(scope="session")
def foil(tmp_path_factory):
    return write_foil(tmp_path_factory.mktemp("data") / "foil")


@pytest.fixture(scope="session")
def tiny_foil(grounder, foil):
    files = [f"data.{split}={foil}/foilv1.0_{split}_2017.json" for split in ("train", "test")]
    data = [*files, f"data.images={foil}/images", f"data.sugarcrepe={foil}/sugarcrepe", "data.tagger=lexicon"]
    training = ["data.batch_size=4", "lr=0.02", "critic_lr=0.02", "dropout=0.0", "swaps=0.3", "trainer.max_epochs=6"]
    return [
        "foil/critic",
        *data,
        f"vision.grounder={grounder}",
        *training,
        "trainer.accelerator=cpu",
        "wandb.mode=disabled",
    ]


@pytest.fixture(scope="session")
def checked(tiny_foil, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "foil"
    main(["run", *tiny_foil, "wandb.mode=offline", "wandb.upload_data=true", "--out", str(out)])
    return out


@pytest.fixture(scope="session")
def spacy_model():
    if not find_spec("en_core_web_sm") and not os.environ.get("CI"):
        pytest.skip("needs spaCy's model: python -m spacy download en_core_web_sm")
    return "en_core_web_sm"


@pytest.fixture
def logged(caplog, monkeypatch):
    """`caplog`, even after a command in this process has sent our loggers to stderr."""
    monkeypatch.setattr(logging.getLogger("fieldmark"), "propagate", True)
    return caplog


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(capsys):
    """The real entry point, in this process. It must succeed, or with `fails` give a short error."""

    def call(*arguments, fails=False):
        capsys.readouterr()
        code, message = 0, ""
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as exit:
            code, message = (1, exit.code) if isinstance(exit.code, str) else (exit.code, "")
        out, err = capsys.readouterr()
        assert bool(code) == fails, err + message
        assert len(message.splitlines()) <= 2
        return Result(code, out, err + message)

    return call


@pytest.fixture(scope="session")
def command():
    """The real command, in a process of its own."""

    def call(*arguments, **environment):
        line = [sys.executable, "-m", "fieldmark", *map(str, arguments)]
        options = {"capture_output": True, "text": True, "stdin": subprocess.DEVNULL, "timeout": 600}
        done = subprocess.run(line, env=os.environ | environment, **options)
        return Result(done.returncode, done.stdout, done.stderr)

    return call


@pytest.fixture
def serve():
    """Starts the real server. Each is stopped afterwards, and must have printed no traceback."""
    servers = []

    def start(*arguments, **options):
        servers.append(Server(*arguments, **options))
        return servers[-1]

    yield start
    assert [log for log in map(Server.stop, servers) if "Traceback" in log] == []


@pytest.fixture(scope="session")
def faq_export(faq_run, tmp_path_factory):
    return fieldmark.export(faq_run, tmp_path_factory.mktemp("exports") / "faq")


@pytest.fixture(scope="session")
def qa_export(trained, tmp_path_factory):
    return fieldmark.export(trained, tmp_path_factory.mktemp("exports") / "qa")


@pytest.fixture(scope="session")
def photo_export(plates_run, tmp_path_factory):
    return fieldmark.export(plates_run, tmp_path_factory.mktemp("exports") / "photos")


@pytest.fixture(scope="session")
def metrics():
    return lambda run: json.loads((Path(run) / "metrics.json").read_text())
