"""The main stage. `predict` chooses the thresholds and exports the model; `test` measures that export."""

from typing import Annotated, Any, Literal

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from datamodules.explain.examples import Example
from datamodules.io.errors import InputError
from datamodules.photo_data import Batch
from lightning_modules.backends.scene_encoder import VisionSettings
from lightning_modules.explain.calibration import FLUENCIES
from lightning_modules.explain.export import collect_parts, export
from lightning_modules.explain.judge import CNP, CS, Judge
from lightning_modules.explain.locator import Locate
from lightning_modules.explain.outcomes import METHODS, Outcome, assess, figures
from lightning_modules.explain.predictor import ExplanationPredictor, describer_for
from lightning_modules.explain.results import write_results
from lightning_modules.explain.selection import Method, Reading
from lightning_modules.vision.stage import MainStage, in_float32

NEIGHBOUR_CANDIDATES = 16  # training photos are many, and are explained only to lend their phrases


class Select(MainStage):
    def __init__(
        self,
        vision: VisionSettings,
        method: Method,
        locate: Locate,
        candidates: Annotated[PositiveInt, Field(le=10_000)],
        temperature: PositiveFloat,
        fluency: Literal["auto"] | float,
        min_colours: NonNegativeInt,
        more_phrases: NonNegativeInt,
        ties: NonNegativeFloat,
        margin: Annotated[float, Field(ge=0, le=0.1)],
        telling: Literal["auto"] | NonNegativeFloat = "auto",
    ) -> None:
        super().__init__(vision)
        self.save_hyperparameters(logger=False)
        self.readings: dict[str, dict[int, Reading]] = {"train": {}, "dev": {}}
        self.outcomes: dict[int, Outcome] = {}
        kinds: dict[str, type[CNP | CS]] = {"cnp": CNP, "cs": CS, "strict_cnp": CNP, "strict_cs": CS}
        self.judged = {
            f"{prefix}{name}": kind() for prefix in ("", *(f"{m}/" for m in METHODS)) for name, kind in kinds.items()
        }
        self.registered = torch.nn.ModuleDict(self.judged)

    def on_predict_start(self) -> None:
        if self.trainer.is_global_zero:
            collect_parts(self.folder.parent, self.folder / "export")
        self.trainer.strategy.barrier()
        floor = FLUENCIES[-1] if self.hparams["fluency"] == "auto" else self.hparams["fluency"]
        self.settings: dict[str, Any] = dict(self.hparams) | {
            "vision": self.vision,
            "floor": floor,
            "seed": self.data.seed,
        }
        self.settings |= {"lexicon": self.data.lexicon.model_dump(), "tagger": self.data.tagger}
        self.describer = describer_for(self.folder / "export", self.settings, self.encoder)
        self.encoder.remember(self.describer.locator.queries(self.describer.prior.phrases))

    @in_float32
    def predict_step(self, batch: Batch[Example]) -> None:
        for split, number, example in zip(batch.splits, batch.ids, batch.items, strict=True):
            if split == "test":
                continue
            scene, count = self.encoder.scene(example.photo), self.settings["candidates"]
            belief = self.describer.belief(scene)
            if split == "train":  # it will stand for its true class
                belief = torch.eye(len(belief), device=self.device)[self.data.classes.index(example.label)]
                count = min(count, NEIGHBOUR_CANDIDATES)
            reading = self.describer.read(scene, belief, count, self.settings["floor"])
            if self.settings["method"] in ("critic", "grounder"):
                reading = reading._replace(candidates=self.describer.score(scene, reading.candidates))
            self.readings[split][number] = reading

    def on_predict_end(self) -> None:
        train, dev = (self.gathered(self.readings.pop(split)) for split in ("train", "dev"))
        if (len(train), len(dev)) != (len(self.data.train), len(self.data.dev)):
            raise InputError(
                "Selection needs every photo, so this stage takes no fast_dev_run or limit_predict_batches."
            )
        if self.trainer.is_global_zero:
            export(self.folder / "export", self.describer, self.encoder, self.settings, self.data, train, dev)
        self.trainer.strategy.barrier()

    def on_test_start(self) -> None:
        self.model = ExplanationPredictor.load(
            self.restored or self.folder / "export", self.device, encoder=self.encoder
        )
        self.attribute_labels = self.data.attribute_labels(self.data.test)

    @in_float32
    def test_step(self, batch: Batch[Example]) -> None:
        self.encoder.fill(example.photo for example in batch.items)
        captions = self.data.chunked(batch.items, self.model.describer.chunker)
        for number, example, said in zip(batch.ids, batch.items, captions, strict=True):
            judge = Judge(self.model.lexicon, said, self.attribute_labels.get(example.photo, {}))
            self.outcomes[number] = outcome = assess(self.model, example, self.encoder.scene(example.photo), judge)
            for prefix, method in {"": self.hparams["method"], **{f"{m}/": m for m in METHODS}}.items():
                choice = outcome.choices[method]
                for name, verdicts in (("", choice.broad), ("strict_", choice.strict)):
                    for measure in ("cnp", "cs"):
                        self.judged[f"{prefix}{name}{measure}"].update(number, verdicts)

    def on_test_epoch_end(self) -> None:
        outcomes = self.gathered(self.outcomes)
        scores = {f"test/{name}": float(metric.compute()) for name, metric in self.judged.items()}
        scores |= figures(outcomes, self.hparams["method"])
        self.log_dict(scores, sync_dist=True)
        if self.trainer.is_global_zero and not self.restored:
            write_results(self.folder, self.model, outcomes, scores, private=not self.data.is_public)
