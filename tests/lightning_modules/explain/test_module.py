"""The LightningModules in a user's own script: a plain Trainer, no runner and no earlier stage."""

from pathlib import Path

import pytest
import torch
from lightning import Trainer, seed_everything

from datamodules import CubDataModule, ExplainDataModule
from datamodules.io.errors import InputError
from fieldmark.config.compose import compose
from lightning_modules import Explainer
from tests.standins import draw_flowers

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def vision(eyes):
    overrides = dict(text.split("=") for text in eyes)
    return {name: overrides[f"vision.{name}"] for name in ("grounder", "backbone")}


def trainer(**options):
    return Trainer(accelerator="cpu", enable_progress_bar=False, enable_model_summary=False, logger=False, **options)


def test_an_explainer_learns_from_a_table_on_a_cold_cache(vision, monkeypatch):
    monkeypatch.setenv("FIELDMARK_CACHE", "cold")
    seed_everything(0)
    data = ExplainDataModule(str(draw_flowers(Path("flowers"), each=14)), "flower", tagger="lexicon")
    model = Explainer(vision, hidden=64, reward_after=20)
    (untrained,) = trainer().test(model, data, verbose=False)
    fitting = trainer(max_epochs=25)
    fitting.fit(model, data)
    (scores,) = fitting.test(model, data, verbose=False)

    assert scores["test/nats_per_word"] < untrained["test/nats_per_word"] / 3
    assert untrained["test/reward"] < 0.5 < scores["test/reward"], "so it has trained a reward model of its own"
    assert scores["test/identifies"] > 0.8
    assert scores["test/strict_cnp"] >= 0.5 and scores["test/cnp"] >= 0.5  # the petals, at least
    petals = {"Poppy": "red", "Iris": "blue", "Aster": "white"}
    for photo, sentence in (pair for batch in fitting.predict(model, data) for pair in batch):
        assert petals[photo.name.split()[0]] in sentence

    restored = Explainer.load_from_checkpoint(fitting.checkpoint_callback.best_model_path)
    assert trainer().test(restored, data, verbose=False) == [scores]


def test_cub_by_a_str_with_the_yamls_defaults(vision, birds):
    config = compose("cub/explain")
    model, data = Explainer(vision), CubDataModule(str(birds), tagger="lexicon")
    assert dict(model.hparams) == config["model"]["explainer"] | {"vision": vision}
    assert model.vision["focus"] == config["model"]["vision"]["focus"]
    assert (data.batch_size, data.hold_out) == (config["data"]["batch_size"], config["data"]["hold_out"])
    fitting = trainer(max_epochs=1)
    fitting.fit(model, data)
    fitting.validate(model, data, verbose=False)
    assert 0 < fitting.test(model, data, verbose=False)[0]["test/nats_per_word"] < 3
    assert [path.name for path in Path().iterdir()] == ["checkpoints"], "nothing is exported unasked"


def test_a_dataloader_is_refused_in_a_line(vision):
    with pytest.raises(InputError, match="Explainer needs its DataModule"):
        trainer(max_epochs=1).fit(Explainer(vision), torch.utils.data.DataLoader([1]))
