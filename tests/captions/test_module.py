import json
import math
from pathlib import Path

import pytest
import torch
from lightning import Trainer

from fieldmark.captions.foil.checker import QuickChecker
from fieldmark.captions.foil.evaluation import pairwise, precision_when_rare
from fieldmark.captions.foil.paper_critic import binary_loss
from fieldmark.captions.foil.scorers import PlattScaling, WordScorer
from fieldmark.datamodules import FoilDataModule
from fieldmark.io.errors import InputError
from fieldmark.lightning_modules import PhraseCritic
from fieldmark.runs.model_folder import saved_model


def foil_data(foil, **options):
    train, test = (f"{foil}/foilv1.0_{split}_2017.json" for split in ("train", "test"))
    return FoilDataModule(train, test, f"{foil}/images", tagger="lexicon", **options)


def plain_trainer(epochs):
    return Trainer(max_epochs=epochs, accelerator="cpu", logger=False, enable_progress_bar=False)


@pytest.mark.slow
def test_a_plain_trainer_fits_tests_and_loads_it_from_a_cold_cache(grounder, foil, monkeypatch):
    monkeypatch.setenv("FIELDMARK_CACHE", "cold")
    torch.manual_seed(0)
    trainer, data = plain_trainer(6), foil_data(foil, batch_size=4)
    model = PhraseCritic(vision={"grounder": str(grounder)}, method="paper", lr=0.02, dropout=0.0)
    trainer.fit(model, data)
    (scores,) = trainer.test(model, data, verbose=False)
    assert scores["test/foil_accuracy"] == scores["test/paper/foil_accuracy"] > 0.85
    assert scores["test/blind/foil_accuracy"] < 0.65
    assert {path.name for path in Path().iterdir()} == {"cold", "checkpoints"}

    loaded = PhraseCritic.load_from_checkpoint(trainer.checkpoint_callback.best_model_path)
    assert plain_trainer(0).test(loaded, foil_data(foil), verbose=False) == [pytest.approx(scores)]


def test_an_export_has_thresholds_from_dev_and_checks_as_the_test_did(grounder, foil):
    model, data = PhraseCritic(vision={"grounder": str(grounder)}), foil_data(foil, max_photos=12)
    plain_trainer(1).fit(model, data)
    model.export(Path("run"))
    calibrations = json.loads(Path("run/export/model.json").read_text())["calibrations"]
    dev = model.loader(data.dev, training=False)
    scores = [pair for own in dev for pair in model.scorers["grounder"](own.examples).view(-1, 2).tolist()]
    assert calibrations["grounder"] == pytest.approx(list(PlattScaling.fit(scores)))
    assert calibrations["rivals"] == [1, 0]

    plain_trainer(0).test(model, data, verbose=False)
    item, logits = data.test[0], model.test_results[0].tasks["critic"].logits[0]
    records = QuickChecker.load(saved_model("run/export", "captions"), torch.device("cpu")).check(
        item.photo, item.pairs[0][:2]
    )
    assert [record["score"] for record in records] == pytest.approx(torch.tensor(logits).sigmoid().tolist(), abs=1e-5)


@pytest.fixture
def fitted(grounder, foil):
    torch.manual_seed(0)
    model, data = PhraseCritic(vision={"grounder": str(grounder)}), foil_data(foil, max_photos=12)
    (trainer := plain_trainer(1)).fit(model, data)
    return trainer, model, data


def test_predict_gives_what_check_gives_with_the_saved_folder(cli, fitted):
    trainer, model, data = fitted
    model.save("saved")
    records = [record for batch in trainer.predict(model, data) for record in batch]
    assert {(record["image"], record["caption"]) for record in records} == {
        (str(item.photo), caption) for item in data.test for pair in item.pairs for caption in pair[:2]
    }
    for record in records[:2]:
        result = cli("check", record["image"], record["caption"], "--run", "saved", "--json")
        (served,) = result.records
        assert served.keys() == record.keys() and "warning" not in result.err
        assert (served["score"], served["wrong_word"]) == (
            pytest.approx(record["score"], abs=1e-4),
            record["wrong_word"],
        )


def test_saving_replaces_a_saved_critic_and_nothing_else(fitted):
    _, model, data = fitted
    model.save("saved")
    first = Path("saved/model.json").read_text()
    plain_trainer(1).fit(model, data)
    model.save("saved")
    assert Path("saved/model.json").read_text() != first, "the thresholds follow the new weights"
    Path("mine").mkdir()
    for name, text in (("model.json", '{"kind": "qa"}'), ("notes.txt", "mine")):
        Path("mine", name).write_text(text)
        with pytest.raises(InputError, match="left as it is"):
            model.save("mine")
        assert [path.read_text() for path in Path("mine").iterdir()] == [text]
        Path("mine", name).unlink()


def test_only_a_fitted_model_is_saved_and_only_by_the_first_rank(grounder, foil, fitted, monkeypatch):
    fresh = PhraseCritic(vision={"grounder": str(grounder)})
    plain_trainer(0).validate(fresh, foil_data(foil, max_photos=12), verbose=False)
    with pytest.raises(InputError, match="has not been fitted"):
        fresh.save("saved")
    monkeypatch.setattr(Trainer, "global_rank", 1)
    fitted[1].save("saved")
    assert not Path("saved").exists()


def test_a_subclass_that_scores_differently_is_not_saved(grounder, foil):
    class Harsh(WordScorer):
        def claim_logits(self, claims):
            return -super().claim_logits(claims).square()

    class HarshCritic(PhraseCritic):
        def build(self):
            super().build()
            self.critic = Harsh(self.networks["critic"])

    model = HarshCritic(vision={"grounder": str(grounder)})
    plain_trainer(1).fit(model, foil_data(foil, max_photos=12))
    with pytest.raises(InputError, match="`check` would give"):
        model.save("saved")
    assert {path.name for path in Path().iterdir()} == {"checkpoints"}


def test_check_warns_where_the_plain_metrics_are_another_methods(cli, grounder, foil):
    model, data = PhraseCritic(vision={"grounder": str(grounder)}, method="paper"), foil_data(foil, max_photos=12)
    plain_trainer(1).fit(model, data)
    model.save("saved")
    assert "under test/critic/" in cli("check", data.test[0].photo, "A dog.", "--run", "saved").err


def test_held_out_words_are_in_no_list_and_no_training_caption(grounder, foil):
    model, data = PhraseCritic(vision={"grounder": str(grounder)}, swaps=5.0), foil_data(foil, unseen_words=0.25)
    Trainer(fast_dev_run=True, accelerator="cpu", enable_progress_bar=False).fit(model, data)
    (word,) = data.unseen
    assert word not in model.chunker.lexicon and len(data.unseen_synonyms) > 1
    made_up = [caption for own in model.loader(data.train, training=False) for _, caption in model.loader.made_up(own)]
    nouns = {noun.name for caption in made_up for phrase in caption for noun in phrase.nouns}
    assert len(nouns) > 30 and nouns.isdisjoint(data.unseen_synonyms)


def test_the_loss_on_a_worked_example():
    """The true caption gets 0.75, and the foil 0.2."""
    logits = torch.tensor([0.75, 0.2]).logit()
    assert float(binary_loss(logits)) == pytest.approx(-(math.log(0.75) + math.log(0.8)) / 2)


def test_the_threshold_falls_between_true_captions_and_foils():
    scaling = PlattScaling.fit([[3.0, 1.0], [4.0, 0.0], [1.5, 2.5], [3.5, 0.5]])
    assert scaling(1.75) < 0 < scaling(2.25)


def test_ties_and_the_precision_when_foils_are_rare():
    assert [pairwise(1, 0), pairwise(1, 1), pairwise(0, 1)] == [1, 0.5, 0]
    assert precision_when_rare([[1.0, 0.0]] * 20) == pytest.approx(1)
    assert precision_when_rare([[-1.0, 0.0]] + [[1.0, 0.0]] * 19) == pytest.approx(0.05)
    assert precision_when_rare([[0.0, 0.0]] * 20) == 0
