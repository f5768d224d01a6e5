"""The main stage, which joins the trained networks into one model and tests it."""

from pathlib import Path
from typing import Annotated, Literal

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from datamodules.explain.examples import Example
from datamodules.io.errors import InputError
from datamodules.photo_data import PhotoBatch
from lightning_modules.backends.scene import Scene
from lightning_modules.backends.scene_encoder import VisionSettings
from lightning_modules.explain.analysis import PhotoAnalyser, PhotoAnalysis
from lightning_modules.explain.assembly import AnalysedSplit, assemble
from lightning_modules.explain.evaluation.judge import judges_for
from lightning_modules.explain.evaluation.metrics import SentenceMetrics
from lightning_modules.explain.evaluation.photo_results import PhotoResult, evaluate_photo, summarise
from lightning_modules.explain.evaluation.result_files import write_lexicon, write_per_example, write_predictions
from lightning_modules.explain.export import write_export
from lightning_modules.explain.extensions.calibration import FLUENCIES
from lightning_modules.explain.networks import ExplanationNetworks
from lightning_modules.explain.paper.grounding import Locate
from lightning_modules.explain.predictor import ExplanationPredictor
from lightning_modules.explain.settings import SELECTION_METHODS, ExplanationSettings, SelectionMethod
from lightning_modules.explain.stages.base import DEFAULTS, ExplainStage
from lightning_modules.vision.stage import RestorableStage, in_float32

SELECT = DEFAULTS["select"]
TRAINING_PHOTO_SAMPLES = 16  # training photos are many, and are explained only to lend their phrases


class Select(ExplainStage, RestorableStage):
    """`predict` analyses the training and dev photos, and calibrates the model on them. `test` measures every method.

    Args:
        vision: The frozen encoders, as for `Explainer`.
        method: How the model chooses its sentence. "critic" is eq. 2; docs/explain.md lists the others.
        locate: As the critic was trained.
        candidates: Sentences sampled for a photo.
        temperature: Of that sampling.
        fluency: T in eq. 2, in nats; "auto" chooses it on dev.
        min_colours: A sentence should give this many parts a colour.
        more_phrases: Of the other class's photo, beyond its explanation's, that a counterfactual may deny.
        ties: A box takes in the regions beside it that score within this of it, in logits.
        margin: Added round each box, as a fraction of the photo.
        telling: Class specificity: the weight of log P(class | claims) beside log P(the claims hold) in a sentence's
            score. "auto" takes the least at which dev sentences identify their class as often as the baseline's.
        keep_repeats: Leave a sentence that repeats itself to the fluency threshold, as the paper does.

    Attributes:
        model: The whole model, after `predict`.
        results: Of each test photo, after `test`.
        scores: The test metrics.
    """

    reads = ("classifier", "reward", "explainer", "critic")

    def __init__(
        self,
        vision: VisionSettings = DEFAULTS["vision"],
        method: SelectionMethod = SELECT["method"],
        locate: Locate = SELECT["locate"],
        candidates: Annotated[PositiveInt, Field(le=10_000)] = SELECT["candidates"],
        temperature: PositiveFloat = SELECT["temperature"],
        fluency: Literal["auto"] | float = SELECT["fluency"],
        min_colours: NonNegativeInt = SELECT["min_colours"],
        more_phrases: NonNegativeInt = SELECT["more_phrases"],
        ties: NonNegativeFloat = SELECT["ties"],
        margin: Annotated[float, Field(ge=0, le=0.1)] = SELECT["margin"],
        telling: Literal["auto"] | NonNegativeFloat = SELECT["telling"],
        keep_repeats: bool = SELECT["keep_repeats"],
    ) -> None:
        super().__init__(vision)
        self.save_hyperparameters(logger=False)
        self.fluency, self.specificity = fluency, telling
        self.metrics = {method: SentenceMetrics() for method in SELECTION_METHODS}
        self.registered_metrics = torch.nn.ModuleList(self.metrics.values())
        self.results: list[PhotoResult] = []
        self.scores: dict[str, float] = {}

    def build(self) -> None:
        if self.restored:
            self.model = ExplanationPredictor.load(self.restored, self.encoder.device, encoder=self.encoder)
            return
        if absent := [name for name in self.reads if name not in self.inputs]:
            raise InputError(f"Selection needs `inputs['{absent[0]}']`: the folder of the stage that trained it.")
        exports = {name: self.inputs[name] / "export" for name in self.reads}
        networks = ExplanationNetworks.collect(self.encoder.device, **exports)
        fixed_by_run = {
            "vision": self.vision,
            "floor": FLUENCIES[-1] if self.fluency == "auto" else self.fluency,
            "seed": self.data.seed,
            "lexicon": self.data.lexicon,
            "tagger": self.data.tagger,
        }
        settings = ExplanationSettings.model_validate(dict(self.hparams) | fixed_by_run)
        self.analyser = PhotoAnalyser(networks, settings, self.encoder)
        self.encoder.cache_phrases(self.analyser.claim_queries())

    def on_predict_start(self) -> None:
        self._analyses: dict[str, dict[int, PhotoAnalysis]] = {"train": {}, "dev": {}}

    @in_float32
    def predict_step(self, batch: PhotoBatch[Example, list[Scene]]) -> None:
        for split, photo, example, scene in zip(batch.splits, batch.ids, batch.items, batch.inputs, strict=True):
            if split in self._analyses:
                self._analyses[split][photo] = self._analyse(scene, example.label if split == "train" else None)

    def on_predict_end(self) -> None:
        """Every rank assembles the same model, from all ranks' analyses."""
        train = AnalysedSplit(self.data.train, self.gathered(self._analyses.pop("train")))
        dev = AnalysedSplit(self.data.dev, self.gathered(self._analyses.pop("dev")))
        if any(len(split.analyses) < len(split.examples) for split in (train, dev)):
            raise InputError(
                "Selection needs every photo, so this stage takes no fast_dev_run or limit_predict_batches."
            )
        self.model = assemble(self.analyser, self.encoder.scene, train, dev, self.fluency, self.specificity)

    def on_test_start(self) -> None:
        if not hasattr(self, "model"):
            raise InputError("The selection stage makes its model in `predict`. Put that action before `test`.")
        self._attribute_labels = self.data.attribute_labels(self.data.test)
        self._results: dict[int, PhotoResult] = {}

    @in_float32
    def test_step(self, batch: PhotoBatch[Example, list[Scene]]) -> None:
        judges = judges_for(batch.items, self.model.analyser.chunker, self._attribute_labels)
        for photo, example, scene, judge in zip(batch.ids, batch.items, batch.inputs, judges, strict=True):
            result = evaluate_photo(self.model, example, scene, judge)
            self._results[photo] = result
            for method, sentence in result.sentences.items():
                self.metrics[method].update(photo, broad=sentence.broad, strict=sentence.strict)

    def on_test_epoch_end(self) -> None:
        main = self.model.settings.method
        by_method = {method: metrics.compute_and_reset() for method, metrics in self.metrics.items()}
        scores = dict(by_method[main])
        for method, own in by_method.items():
            scores |= {f"{method}/{name}": value for name, value in own.items()}
        self.results = self.gathered(self._results)
        scores |= summarise(self.results, main)
        self.scores = {f"test/{name}": value for name, value in scores.items()}
        self.log_dict(self.scores, sync_dist=True)

    def export(self, folder: Path) -> None:
        model = self.model
        model.folder = folder / "export"
        photos = [example.photo for example in self.data.train]
        write_export(model.folder, model.analyser, model.index, model.thresholds, photos)

    def write_results(self, folder: Path) -> None:
        write_lexicon(folder / "lexicon.yaml", self.model.lexicon)
        if self.results:
            write_predictions(folder / "predictions.jsonl", self.results)
            write_per_example(folder / "per_example.json", self.results, self.model.settings.method)

    def _analyse(self, scene: Scene, known_class: str | None) -> PhotoAnalysis:
        """A training photo will stand for its class, so it is explained as that, whatever the classifier says."""
        analyser, samples = self.analyser, self.analyser.settings.candidates
        if known_class is None:
            analysis = analyser.analyse(scene, analyser.classify(scene), samples)
        else:
            certain = torch.tensor([float(name == known_class) for name in self.data.classes], device=self.device)
            analysis = analyser.analyse(scene, certain, min(samples, TRAINING_PHOTO_SAMPLES))
        if analyser.settings.scores_sentences:
            analysis = analysis._replace(candidates=analyser.score(scene, analysis.candidates))
        return analysis
