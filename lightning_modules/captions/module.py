"""The stage that trains the caption critics, and tests them beside their baselines."""

import random
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, get_args

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from datamodules.captions.chunker import Caption, CaptionChunker, judged
from datamodules.captions.foil import Pairs
from datamodules.captions.swaps import swapped
from datamodules.captions.things import Things, built_in_things
from datamodules.io.files import read_json, write_json
from datamodules.io.photos import photo_size
from datamodules.photo_data import Batch
from lightning_modules.backends.scene_encoder import VisionSettings
from lightning_modules.captions import tasks
from lightning_modules.captions.checker import Checker
from lightning_modules.captions.evidence import MEASURES, Evidence, Vocabulary, claims_of, prompt, queries_of
from lightning_modules.captions.results import write_results
from lightning_modules.captions.scorers import WEIGHTS, Case, MeanGrounder, Method, PaperCritic, Scorer, WordByWord
from lightning_modules.captions.tasks import TASKS, Trial
from lightning_modules.vision.critic import CriticNetwork
from lightning_modules.vision.metrics import Share
from lightning_modules.vision.stage import MainStage, in_float32

METHODS: tuple[Method, ...] = get_args(Method)
TRAINED = ("critic", "paper", "blind")
KEPT = 1024  # photos whose evidence stays in memory between epochs


class PhraseCritic(MainStage):
    """The arguments are described in experiments/foil/critic.yaml."""

    def __init__(
        self,
        vision: VisionSettings,
        method: Method,
        hidden: PositiveInt,
        dropout: Annotated[float, Field(ge=0, lt=1)],
        swaps: NonNegativeFloat,
        lr: PositiveFloat,
        critic_lr: PositiveFloat,
        decay: NonNegativeFloat,
    ) -> None:
        super().__init__(vision)
        self.save_hyperparameters(logger=False)
        self.trials: dict[Pairs, list[Trial]] = {}
        self.scores: dict[int, dict[Method, list[list[float]]]] = {}  # of each photo's FOIL pairs
        self.checked: dict[int, list[list[dict[str, Any]]]] = {}
        self.dev_loss = Share()

    def build(self) -> None:
        if self.restored:
            self.settings = read_json(self.restored / "model.json")
        else:
            self.settings = {"kind": "captions", "vision": self.vision, "tagger": self.data.tagger, "weights": WEIGHTS}
            self.settings |= {"things": built_in_things().lists, "targets": self.data.swap_words}
        self.things = Things(self.settings["things"])
        self.chunker = CaptionChunker(self.things, self.settings["tagger"])
        self.encoder.remember([prompt(name) for name in self.things.names])
        self.vocabulary = Vocabulary(self.encoder, self.things)
        self.evidence = lru_cache(KEPT)(lambda photo: Evidence(self.encoder.scene(photo), self.vocabulary))
        self.critics = {name: self.new_critic(name) for name in TRAINED}
        self.networks = torch.nn.ModuleDict(self.critics)
        self.scorers: dict[Method, Scorer] = {
            "critic": WordByWord(self.critics["critic"], self.settings["weights"]),
            "paper": PaperCritic(self.critics["paper"]),
            "rivals": WordByWord(),
            "grounder": MeanGrounder(),
            "blind": PaperCritic(self.critics["blind"], blind=True),
        }

    def new_critic(self, name: str) -> CriticNetwork:
        if self.restored:
            return CriticNetwork.load(self.restored / name, self.encoder.device)
        region = self.evidence(self.data.train[0].photo).scene.ground(text := self.vocabulary.vectors[:1]).features
        hidden, dropout = self.hparams["hidden"], self.hparams["dropout"]
        scores = len(MEASURES) if name == "critic" else 1
        return CriticNetwork(text.shape[1], region.shape[1], scores, hidden, dropout, phrase_head=False)

    def prepare(self, items: Sequence[Pairs], *, training: bool = False, correcting: bool = False) -> None:
        """Chunk these photos' captions, and encode at once all that the scorers will ask of them."""
        texts = list(dict.fromkeys(text for item in items for pair in item.pairs for text in pair[:2]))
        chunked = dict(zip(texts, self.chunker(texts), strict=True))
        self.trials |= {item: [Trial(p, chunked[p.true], chunked[p.foil]) for p in item.pairs] for item in items}
        asked = (_nouns_only(caption) if training else caption for caption in chunked.values())
        queries = {
            query for caption in asked for c in claims_of(caption).values() for query in queries_of(c, self.things)
        }
        queries |= _phrases(chunked.values())
        if correcting:
            targets = list(map(self.things.name, self.settings["targets"]))
            queries |= _phrases(c for item in items for trial in self.trials[item] for c in trial.corrections(targets))
        self.encoder.remember(sorted(queries))

    def on_fit_start(self) -> None:
        self.prepare(self.data.train, training=True)

    def on_validation_start(self) -> None:
        if self.data.dev[0] not in self.trials:
            self.prepare(self.data.dev)

    def cases(self, items: Iterable[Pairs]) -> list[Case]:
        """True, foil, true, foil, …"""
        return [(self.evidence(item.photo), c) for item in items for trial in self.trials[item] for c in trial[1:]]

    def training_step(self, batch: Batch[Pairs]) -> Tensor:
        cases = self.cases(batch.items)
        losses = {name: _loss(self.scorers[name](cases)) for name in ("paper", "blind")}
        cases = [case for item in batch.items for case in self.cases([item]) + self.made_up(item)]
        losses["critic"] = _loss(self.scorers["critic"]([(seen, _nouns_only(caption)) for seen, caption in cases]))
        self.log_losses(batch, **{f"{name}_loss": loss for name, loss in losses.items()})
        return torch.stack(list(losses.values())).sum()

    def made_up(self, item: Pairs) -> list[Case]:
        """More pairs, with any listed thing as the wrong word, so that the critic cannot lean on FOIL's few."""
        rng, said = random.Random(random.random()), [trial.true for trial in self.trials[item]]
        barred = self.things.covered_by(map(self.things.name, self.data.unseen))
        captions = rng.choices(said, k=int(self.hparams["swaps"] * len(said) + rng.random()))
        pairs = [(true, swapped(true, said, self.things, rng, barred)) for true in captions]
        return [(self.evidence(item.photo), caption) for true, false in pairs if false for caption in (true, false)]

    def parameter_groups(self) -> list[dict[str, Any]]:
        rates = {"critic": self.hparams["critic_lr"], "paper": self.hparams["lr"], "blind": self.hparams["lr"]}
        return [{"params": self.critics[name].parameters(), "lr": rate} for name, rate in rates.items()]

    def scored(self, item: Pairs, method: Method) -> list[list[float]]:
        return self.scorers[method](self.cases([item])).view(-1, 2).tolist()

    @in_float32
    def validation_step(self, batch: Batch[Pairs]) -> None:
        for number, item in zip(batch.ids, batch.items, strict=True):
            methods = METHODS if self.trainer.state.fn == "validate" else [self.hparams["method"]]
            self.scores[number] = {method: self.scored(item, method) for method in methods}
            own = torch.tensor(self.scores[number][self.hparams["method"]])
            self.dev_loss.update(number, float(_loss(own.flatten())) * len(own), len(own))
        self.log("dev/loss", self.dev_loss, batch_size=len(batch.items))

    def on_validation_epoch_end(self) -> None:
        """Each threshold is chosen here, on photos cut from train. `rivals` keeps the one that it has with no run."""
        if self.trainer.state.fn == "validate":
            photos = self.gathered(self.scores)
            fitted = {
                method: tasks.calibrate([pair for photo in photos for pair in photo[method]]) for method in METHODS
            }
            self.settings["calibrations"] = fitted | {"rivals": [1.0, 0.0]}
        self.scores = {}

    def export(self, folder: Path) -> None:
        for name in TRAINED:
            self.critics[name].save(folder / name)
        write_json(folder / "model.json", self.settings)

    def on_test_start(self) -> None:
        self.prepare(self.data.test, correcting=True)
        parts = sorted({pair.part for item in self.data.test for pair in item.pairs} - {"foil"})
        self.measured = [*(f"foil_{task}" for task in TASKS), "long_true", *(f"sugarcrepe/{part}" for part in parts)]
        self.shares = {(method, name): Share().to(self.device) for method in METHODS for name in self.measured}
        calibrations, targets = self.settings["calibrations"], self.settings["targets"]
        self.exams = {m: tasks.Exam(self.scorers[m], calibrations[m], targets, self.chunker) for m in METHODS}
        scorer = WordByWord(self.critics["critic"], self.settings["weights"])
        self.checker = Checker(self.encoder, self.settings["tagger"], self.things, scorer, calibrations["critic"])

    @in_float32
    def test_step(self, batch: Batch[Pairs]) -> None:
        for number, item in zip(batch.ids, batch.items, strict=True):
            self.scores[number] = {method: self.measure(number, item, method) for method in METHODS}
            seen, size = self.evidence(item.photo), photo_size(item.photo)
            self.checked[number] = [
                [{"image": str(item.photo)} | self.checker.check(seen, size, text, 0.5) for text in pair[:2]]
                for pair in item.pairs
                if pair.part == "foil" and not self.restored
            ]

    def measure(self, number: int, item: Pairs, method: Method) -> list[list[float]]:
        """Update the method's metrics with one photo, and give the logits of its FOIL pairs."""
        hits, foils = self.exams[method].sit(self.evidence(item.photo), self.trials[item])
        for name in self.measured:
            self.shares[method, name].update(number, sum(hits[name]), len(hits[name]))
        return foils

    def on_test_epoch_end(self) -> None:
        photos, checked, main = self.gathered(self.scores), self.gathered(self.checked), self.hparams["method"]
        figures = {key: float(share.compute()) for key, share in self.shares.items()}
        logits = {method: [pair for own in photos for pair in own[method]] for method in METHODS}
        figures |= {(method, "precision_at_5_percent"): tasks.precision_when_rare(logits[method]) for method in METHODS}
        scores = {f"test/{name}": value for (method, name), value in figures.items() if method == main}
        scores |= {f"test/{method}/{name}": value for (method, name), value in figures.items()}
        self.log_dict(scores, sync_dist=True)
        if self.trainer.is_global_zero and not self.restored:
            write_results(self.folder, self.data, scores, logits[main], checked)


def _loss(logits: Tensor) -> Tensor:
    """The binary loss of captions that are true and false in turn."""
    return torch.nn.functional.softplus(logits.view(-1, 2) * logits.new_tensor([-1, 1])).mean()


def _nouns_only(caption: Caption) -> Caption:
    return tuple(phrase._replace(modifiers=()) for phrase in caption)


def _phrases(captions: Iterable[Caption]) -> set[str]:
    return {phrase.query for caption in captions for phrase in judged(caption)}
