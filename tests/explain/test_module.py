"""The LightningModules in a user's own script: a plain Trainer, no runner and no earlier stage."""

from math import log
from pathlib import Path

import pytest
import torch
from fieldmark.lightning_modules.explain_stage import TrainReward
from lightning import Trainer, seed_everything

from fieldmark.datamodules import CubDataModule, ExplainDataModule
from fieldmark.explain.batches import CaptionTensors, ExplainerTensors, PhotoTensors
from fieldmark.explain.paper_explainer import EDGE, SentenceClassifier, SentenceGenerator
from fieldmark.io.errors import InputError
from fieldmark.lightning_modules import Explainer
from fieldmark.photos.batches import PhotoBatch
from fieldmark.runs.checkpoints import load_weights
from fieldmark.runs.config.compose import compose
from tests.standins import draw_flowers

UNFINISHED = Path(__file__).parents[1] / "fixtures/format-1/explain-unfinished"

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def trainer(**options):
    return Trainer(accelerator="cpu", enable_progress_bar=False, enable_model_summary=False, logger=False, **options)


@pytest.mark.slow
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


@pytest.mark.parametrize(("reward_after", "discriminative"), [(0, (0.9 + 0.1) / 2), (1, 0)])
def test_the_loss_of_a_batch_is_eq_5(vision, reward_after, discriminative):
    """Only the empty sentence can be drawn, with a probability of 1/3. The reward model is sure of class 0."""
    words = ["<pad>", "<edge>", "<unknown>"]
    model = Explainer(vision, reward=3.0, reward_after=reward_after, baseline=False)
    model.inputs = {"reward": Path("trained earlier")}
    model.generator, model.reward_model = SentenceGenerator(words, 2, 6, 16, 0.0), SentenceClassifier(words, 2, 8)
    for layer, logits in ((model.generator.next_word, [0, 0, 0]), (model.reward_model.top[1], [log(9), 0])):
        torch.nn.init.zeros_(layer.weight)
        layer.bias.data.copy_(torch.tensor(logits))
    labels = torch.tensor([0, 1])
    photos = PhotoTensors(torch.randn(2, 6), labels)
    captions = CaptionTensors(torch.tensor([[EDGE], [EDGE]]), labels, torch.tensor([1, 1]))
    loss = model.training_step(PhotoBatch(["train"] * 2, [0, 1], [None] * 2, ExplainerTensors(photos, captions)))
    assert loss.item() == pytest.approx(log(3) - 3.0 * discriminative * log(1 / 3))
    assert model._sample(photos)[2].tolist() == [pytest.approx([0.9] * 3), pytest.approx([0.1] * 3)]


@pytest.mark.parametrize(("module", "stage"), [(TrainReward, "reward"), (Explainer, "explainer")])
def test_checkpoints_of_format_1_give_their_weights(vision, module, stage):
    cpu = torch.device("cpu")
    model = module(vision)
    model.reward_model = SentenceClassifier.load(UNFINISHED / "reward/export/reward", cpu)
    if module is Explainer:
        model.generator = SentenceGenerator.load(UNFINISHED / "explainer/export/explainer", cpu)
    exported = {name: weight.clone() for name, weight in model.state_dict().items()}
    for weight in model.parameters():
        weight.zero_()
    load_weights(model, UNFINISHED / stage / "checkpoints/last.ckpt")
    torch.testing.assert_close(dict(model.state_dict()), exported)
