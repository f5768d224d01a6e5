"""The main stage, which joins the trained networks into one model and tests it."""

import math
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from PIL import Image
from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from fieldmark.api.loading import load
from fieldmark.captions.claims.verifiers import CachedAnswers, pin_verifiers
from fieldmark.captions.claims.weights import BUILT_IN_WEIGHTS, weights_for
from fieldmark.encoders import pretrained
from fieldmark.encoders.vision.image_classifier import check_image_classifier
from fieldmark.encoders.vision.patch_encoder import PatchEncoder
from fieldmark.encoders.vision.scene import Scene
from fieldmark.encoders.vision.scene_encoder import VisionSettings
from fieldmark.evidence.stored import Stored
from fieldmark.explain.analysis import Observation, PhotoAnalyser, PhotoAnalysis, verifier_settings
from fieldmark.explain.assembly import FLUENCIES, AnalysedSplit, assemble, assemble_words
from fieldmark.explain.decision import RegionClassifier, known_class
from fieldmark.explain.evaluation import (
    PhotoResult,
    evaluate_photo,
    summarise,
    write_explanation_results,
    write_lexicon,
)
from fieldmark.explain.examples import Example, is_model_labelled
from fieldmark.explain.judge import judges_for
from fieldmark.explain.paper_critic import Locate
from fieldmark.explain.predictor import ExplanationPredictor
from fieldmark.explain.reasons import Reasons, Words
from fieldmark.explain.report import explanation_sections
from fieldmark.explain.saved import write_export, write_words
from fieldmark.explain.sentences import SentenceMaker
from fieldmark.explain.settings import ExplanationNetworks, ExplanationSettings, find_selector
from fieldmark.io.errors import InputError
from fieldmark.io.files import read_json, write_json
from fieldmark.io.photos import photo_key, read_photo
from fieldmark.io.saved import WORDS, SavedModel
from fieldmark.photos.batches import PhotoBatch
from fieldmark.photos.own_classifier import OwnClassifier
from fieldmark.regions.account import by_classifier, by_vote
from fieldmark.regions.predictor import KIND, RegionPredictor
from fieldmark.report.sections import Section
from fieldmark.runs.model_folder import ModelFolder, read_model

from .explain_stage import DEFAULTS, MODEL_CAPTIONS, ExplainStage
from .photo_stage import RestorableStage, gathered, in_float32

SELECT = DEFAULTS["select"]
TRAINING_PHOTO_SAMPLES = 16  # fewer sentences for a training photo, whose explanation only serves counterfactuals


class Select(ExplainStage, RestorableStage):
    """`predict` analyses the training and dev photos, and calibrates the model on them. `test` measures every method.

    If an earlier stage wrote "regions", they decide, and the sentence gives only phrases that are reasons for that.

    Args:
        vision: The frozen encoders, as for `Explainer`.
        method: The selector: "mended" is ours, and "critic" the paper's (eq. 2), with no verifier and no effects.
        locate: As the critic was trained.
        candidates: Sentences sampled for a photo.
        temperature: Of that sampling.
        fluency: T in eq. 2, in nats; "auto" chooses it on dev.
        telling: Class specificity: the weight of log P(class | claims) beside log P(the claims hold) in a sentence's
            score. "auto" takes the least at which dev sentences identify their class more often than the baseline's.
        verifier: Checks each phrase of a mended sentence against the photo, as `check` does. "auto" is that command's
            own, or none where the tagger is "lexicon", since checking needs a parser.
        classifier: A Hugging Face image classifier, by name or folder, to explain in place of the run's own.
        importance: Where the whole photo decides: how much it counts in a sentence's score that its parts have large
            effects.
        deletion_photos: The test photos, at most, that get the deletion test.

    Attributes:
        model: The whole model, after `predict`.
        results: Of each test photo, after `test`.
        scores: The test metrics.
    """

    reads = ("classifier", "reward", "explainer", "critic")
    may_read = ("captions", "regions")

    def __init__(
        self,
        vision: VisionSettings = DEFAULTS["vision"],
        method: Annotated[str | Mapping[str, Any], AfterValidator(find_selector)] = SELECT["method"],
        locate: Locate = SELECT["locate"],
        candidates: Annotated[PositiveInt, Field(le=10_000)] = SELECT["candidates"],
        temperature: PositiveFloat = SELECT["temperature"],
        fluency: Literal["auto"] | float = SELECT["fluency"],
        telling: Literal["auto"] | NonNegativeFloat = SELECT["telling"],
        verifier: str | None = SELECT["verifier"],
        classifier: str | None = SELECT["classifier"],
        importance: NonNegativeFloat = SELECT["importance"],
        deletion_photos: NonNegativeInt = SELECT["deletion_photos"],
    ) -> None:
        super().__init__(vision)
        self.save_hyperparameters(logger=False)
        self.selector, self.fluency, self.specificity = find_selector(method), fluency, telling
        if verifier and verifier != "auto":
            pretrained.pin(verifier)  # a wrong name is refused before anything is trained
        if classifier:
            check_image_classifier(classifier)
        self.results: list[PhotoResult] = []
        self.scores: dict[str, float] = {}
        self.regions: RegionPredictor | None = None
        self.model: SentenceMaker

    @classmethod
    def from_export(cls, folder: Path, **arguments: Any) -> Self:
        """The export names its classifier, and says how it is run."""
        saved = read_model(folder / "export")
        words = read_model(saved.folder / WORDS) if saved.kind == KIND else saved
        arguments.update(classifier=None, vision=words.settings["vision"])
        stage = cls(**arguments)
        stage.restored = saved
        return stage

    def build(self) -> None:
        if self.restored:
            if (saved := self.restored.folder.parent / MODEL_CAPTIONS).exists():
                self.data.add_captions(read_json(saved), parts=(), splits=["test"])
            self.model = self._restore(self.restored)
            self.analyser = self.model.analyser
            return
        if absent := [name for name in self.reads if name not in self.inputs]:
            raise InputError(f"Selection needs `inputs['{absent[0]}']`: the folder of the stage that trained it.")
        if "regions" in self.inputs:
            stored = Stored.read(read_model(self.inputs["regions"] / "export"))
            encoder = PatchEncoder(stored.settings["encoder"], self.encoder.device)
            self.regions = RegionPredictor.read(stored, encoder).teach([], self.data.history.answers, {})
        exports = {name: self.inputs[name] / "export" for name in self.reads}
        networks = ExplanationNetworks.collect(self.encoder.device, **exports)
        verifier = self._pinned_verifier()
        fixed_by_run = {
            "vision": self.vision,
            "selector": self.selector,
            "floor": FLUENCIES[-1] if self.fluency == "auto" else self.fluency,
            "seed": self.data.seed,
            "lexicon": self.data.lexicon,
            "tagger": self.data.tagger,
            "needs_subject": self.data.lexicon.subject in self.data.parts and is_model_labelled(self.data.train),
            "verifier": verifier,
            "verifier_weights": verifier and weights_for(pin_verifiers(verifier_settings(verifier, self.vision))),
            "classifier_processor": True,
            "classifier": pretrained.pin(name) if (name := self.hparams["classifier"]) else None,
        }
        settings = ExplanationSettings.model_validate(dict(self.hparams) | fixed_by_run)
        self.analyser = PhotoAnalyser(networks, settings, self.encoder)
        self.encoder.cache_phrases(self.analyser.claim_queries())

    def _restore(self, saved: SavedModel) -> SentenceMaker:
        if saved.kind != KIND:
            return ExplanationPredictor.load(saved, self.encoder.device, encoder=self.encoder)
        regions = load(ModelFolder.of_stage(saved.folder.parent).path, device=str(self.encoder.device)).predictor
        self.regions, words = regions, Words.load(saved.folder / WORDS, None, None, self.encoder)
        return Reasons(words.analyser, words.thresholds, regions)

    @property
    def predict_splits(self) -> tuple[str, ...]:  # type: ignore[override]
        """Only the whole photo's counterfactuals need the training photos' own sentences."""
        return ("dev",) if self.regions else ("train", "dev")

    def on_predict_start(self) -> None:
        self._analyses: dict[str, dict[int, PhotoAnalysis]] = {"train": {}, "dev": {}}
        dev = {photo_key(example.photo) for example in self.data.dev}
        self._deciding = self.regions and self.regions.forget(lambda row: row.key in dev)  # no photo votes on itself

    @in_float32
    def predict_step(self, batch: PhotoBatch[Example, list[Scene]]) -> None:
        for split, photo, example, scene in zip(batch.splits, batch.ids, batch.items, batch.inputs, strict=True):
            self._analyses[split][photo] = self._analyse(example, scene, is_known=split == "train")

    def on_predict_end(self) -> None:
        """Every rank assembles the same model, from all ranks' analyses."""
        train = AnalysedSplit(self.data.train, gathered(self, self._analyses.pop("train")))
        dev = AnalysedSplit(self.data.dev, gathered(self, self._analyses.pop("dev")))
        if any(len(split.analyses) < len(split.examples) for split in ([dev] if self.regions else [train, dev])):
            raise InputError(
                "Selection needs every photo, so this stage takes no fast_dev_run or limit_predict_batches."
            )
        if self.regions:
            words = assemble_words(
                self.analyser, self.encoder.scene, self.data.train, dev, self.fluency, self.specificity
            )
            self.model = Reasons(words.analyser, words.thresholds, self.regions)
        else:
            self.model = assemble(self.analyser, self.encoder.scene, train, dev, self.fluency, self.specificity)

    def on_test_start(self) -> None:
        if not hasattr(self, "model"):
            raise InputError("The selection stage makes its model in `predict`. Put that action before `test`.")
        self._attribute_labels = self.data.attribute_labels(self.data.test)
        self._results: dict[int, PhotoResult] = {}
        self._deciding = self.regions

    @in_float32
    def test_step(self, batch: PhotoBatch[Example, list[Scene]]) -> None:
        judges = judges_for(batch.items, self.model.analyser.chunker, self._attribute_labels)
        every = math.ceil(len(self.data.test) / max(self.hparams["deletion_photos"], 1))
        for photo, example, scene, judge in zip(batch.ids, batch.items, batch.inputs, judges, strict=True):
            with_deletion = self.hparams["deletion_photos"] > 0 and photo % every == 0
            seen = self._observe(example, scene)
            self._results[photo] = evaluate_photo(self.model, example, seen, judge, with_deletion=with_deletion)

    def on_test_epoch_end(self) -> None:
        self.results = gathered(self, self._results)
        scores = summarise(self.results, self.model.settings.selector.method)
        self.scores = {f"test/{name}": value for name, value in scores.items()}
        self.log_dict(self.scores, sync_dist=True)

    def export(self, folder: Path) -> None:
        model = self.model
        if isinstance(model, ExplanationPredictor):
            model.folder = folder / "export"
            photos = [example.photo for example in self.data.train]
            write_export(model.folder, model.analyser, model.index, model.thresholds, photos)
        elif self.regions:
            write_words(folder / "export" / WORDS, model.analyser, model.thresholds)
            self.regions.stored().write(folder / "export")

    def write_results(self, folder: Path) -> None:
        write_lexicon(folder / "lexicon.yaml", self.model.lexicon)
        if self.results:
            write_explanation_results(folder, self.results, self.model.settings.selector.method)
        if by_model := [example for example in self.data.test if example.model_labelled]:
            write_json(folder / MODEL_CAPTIONS, {photo_key(example.photo): example.captions for example in by_model})

    def sections(self) -> list[Section]:
        if not self.results:
            return []
        return explanation_sections(self.model, self.results, self.scores, private=not self.data.is_public)

    def _pinned_verifier(self) -> tuple[str, str] | None:
        name, can_parse = self.hparams["verifier"], self.data.tagger != "lexicon"
        if not name or self.selector.method != "mended" or (name == "auto" and not can_parse):
            return None
        return pretrained.pin(read_json(BUILT_IN_WEIGHTS)["models"]["verifier"] if name == "auto" else name)

    @cached_property
    def _answers(self) -> CachedAnswers | None:
        checker = self.analyser.checker
        return CachedAnswers(checker.verifiers, checker.tagger, checker.weights.__contains__) if checker else None

    def _observe(self, example: Example, scene: Scene) -> Observation:
        image = cache(lambda: read_photo(example.photo).image)
        answer = self._answers.about(example.photo) if self._answers else None
        return self.analyser.observe(scene, image, deciding=self._by_regions(example, image), answer=answer)

    def _by_regions(self, example: Example, image: Callable[[], Image.Image]) -> RegionClassifier | None:
        if not (model := self._deciding):
            return None
        vector = self._vectors.get(photo_key(example.photo))
        photo = model.look([image()]) if vector is None else model.metrics.from_vectors(vector[None])
        function = self.analyser.user_classifier
        own = None if function is None else OwnClassifier(function, model.classes)
        account = by_classifier(model, photo, image(), own) if own else by_vote(model, photo)
        return RegionClassifier(model, account, self.analyser.networks.classifier.classes, own)

    @cached_property
    def _vectors(self) -> dict[str, np.ndarray]:
        """Of the photos that the regions' stage has encoded, by their keys."""
        splits = self.regions.splits.values() if self.regions else ()
        return {row.key: vector for split in splits for row, vector in zip(split.rows, split.vectors, strict=True)}

    def _analyse(self, example: Example, scene: Scene, *, is_known: bool) -> PhotoAnalysis:
        """A training photo is explained as its true class, and with no verifier."""
        analyser, samples, classes = self.analyser, self.analyser.settings.candidates, self.data.classes
        if is_known:
            seen = Observation(scene, known_class(classes, classes.index(example.label)))
            analysis = analyser.analyse(seen, min(samples, TRAINING_PHOTO_SAMPLES))
        else:
            analysis = analyser.analyse(self._observe(example, scene), samples)
        if analyser.settings.selector.scores_sentences:
            analysis = analysis._replace(candidates=analyser.score(scene, analysis.candidates))
        return analysis
