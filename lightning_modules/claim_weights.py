"""Fitting the checker's weights, and testing them beside each verifier alone and a blind control."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import torch
from torch import nn

from fieldmark.captions.claims.evaluation import blind_score, figures, fit_blind, shares
from fieldmark.captions.claims.pairs import ClaimPair, PairedPhoto
from fieldmark.captions.claims.scorer import fit_weights, probability
from fieldmark.captions.claims.verifiers import (
    ByCaption,
    CachedAnswers,
    Verifiers,
    VerifierSettings,
    pin_matcher,
    pin_verifiers,
)
from fieldmark.io.defaults import defaults
from fieldmark.io.errors import InputError
from fieldmark.io.results import write_predictions
from fieldmark.io.saved import write_settings
from fieldmark.photos.batches import PhotoBatch
from fieldmark.runs.model_folder import read_model

from .photo_stage import gathered
from .stage import StageModule

DEFAULTS = defaults("claims/fit", "model")

Method = Literal["verifier", "unmatched", "both", "grounder", "one_question"]
NEEDLESS = ("sentence/shown", "part/there")  # they add nothing to the others. Some stored weights have them
USES: dict[Method, Callable[[str], bool]] = {  # whether a method may use the feature of that name
    "verifier": lambda name: not name.endswith((*NEEDLESS, "/detected")),
    "unmatched": lambda name: not name.endswith((*NEEDLESS, "/detected", "/matched")),
    "both": lambda name: not name.endswith(NEEDLESS),
    "grounder": lambda name: name.endswith(("/detected", "/bias")),
    "one_question": lambda name: name.endswith(("/shown", "/bias")) and name != "details/bias",
}


class FitClaimWeights(StageModule):
    """One epoch collects the verifiers' answers, each rank its share. The weights are solved for at its end.

    Args:
        verifier: A BLIP-VQA, a chat vision-language model or an OWL-ViT, by its name on the hub or its folder.
        verifier_revision: Its commit; by default the latest.
        grounder: The OWL-ViT that finds and counts things.
        grounder_revision: Its commit.
        precision: The number format of all the models.
        methods: Those to fit and test. The first is exported, and its figures go by their plain names.
        l2: The weight of the squared weights in the loss, whose other part is a mean log-likelihood.
        matcher: The SigLIP that gives a second opinion on the whole caption, or None.
        matcher_revision: Its commit.
    """

    def __init__(
        self,
        verifier: str = DEFAULTS["verifier"],
        verifier_revision: str | None = DEFAULTS["verifier_revision"],
        grounder: str = DEFAULTS["grounder"],
        grounder_revision: str | None = DEFAULTS["grounder_revision"],
        precision: Literal["auto", "float32", "bfloat16", "float16", "int8"] = DEFAULTS["precision"],
        methods: Sequence[Method] = tuple(DEFAULTS["methods"]),
        l2: float = DEFAULTS["l2"],
        matcher: str | None = DEFAULTS["matcher"],
        matcher_revision: str | None = DEFAULTS["matcher_revision"],
    ) -> None:
        super().__init__()
        self.save_hyperparameters()
        models = VerifierSettings(
            verifier=verifier,
            verifier_revision=verifier_revision,
            grounder=grounder,
            grounder_revision=grounder_revision,
            matcher=matcher,
            matcher_revision=matcher_revision,
            precision=precision,
        )
        self.models = pin_matcher(pin_verifiers(models))
        if not methods:
            raise InputError(f"model.methods is empty. Choose from {', '.join(USES)}.")
        self.methods: Sequence[Method] = ["grounder"] if self.models["verifier"] == self.models["grounder"] else methods
        self.l2, self.automatic_optimization = l2, False
        self.unused = nn.Parameter(torch.zeros(()))  # DDP refuses a module that has no parameter
        self.weights: dict[str, dict[str, float]] = {}  # of each method
        self.seen: dict[int, tuple[PairedPhoto, ByCaption]] = {}
        self.rows: list[dict[str, Any]] = []

    @classmethod
    def from_export(cls, folder: Path, **arguments: Any) -> Self:
        """For `fieldmark test`, which then scores the exported method alone."""
        saved = read_model(folder / "export").settings
        module = cls(**arguments | {"matcher": None} | saved["models"])
        module.methods = module.methods[:1]
        module.weights = {module.methods[0]: saved["weights"]}
        return module

    def provenance(self) -> dict[str, Any]:
        return {"verifiers": dict(self.models)}

    def get_extra_state(self) -> dict[str, dict[str, float]]:
        return self.weights

    def set_extra_state(self, state: dict[str, dict[str, float]]) -> None:
        self.weights = state

    def setup(self, stage: str) -> None:
        data: Any = self.trainer.datamodule  # type: ignore[attr-defined]
        if not hasattr(self, "answers"):
            verifiers = Verifiers(self.models, self.trainer.strategy.root_device)
            self.answers = CachedAnswers(verifiers, data.tagger, self._is_used)
        data.attach(self.answers)

    def configure_optimizers(self) -> list[Any]:
        return []

    def training_step(self, batch: PhotoBatch[PairedPhoto, list[ByCaption]]) -> None:
        self.seen.update(zip(batch.ids, zip(batch.items, batch.inputs, strict=True), strict=True))

    def test_step(self, batch: PhotoBatch[PairedPhoto, list[ByCaption]]) -> None:
        self.training_step(batch)

    def on_train_epoch_end(self) -> None:
        examples = self._examples()
        pairs = [pair for _, pair, _ in examples]
        captions = [measured[caption] for _, pair, measured in examples for caption in (pair.true, pair.false)]
        labels, row_shares = [True, False] * len(pairs), [share for share in shares(pairs) for _ in range(2)]
        names = sorted({name for caption in captions for claims in caption for claim in claims for name in claim})
        for method in self.methods:
            self.weights[method] = fit_weights(captions, labels, row_shares, list(filter(USES[method], names)), self.l2)
        self.weights["blind"] = fit_blind(pairs)

    def on_test_epoch_end(self) -> None:
        examples = self._examples()
        pairs = [pair for _, pair, _ in examples]
        self.rows = [{"image": photo.name, **pair._asdict()} for photo, pair, _ in examples]
        for method in self.weights:
            scores = [[self._score(method, text, measured) for text in pair[1:]] for _, pair, measured in examples]
            prefix = "test/" if method == self.methods[0] else f"test/{method}/"
            named = {prefix + name: value for name, value in figures(pairs, scores).items()}
            self.log_dict(named, sync_dist=True)
            for row, both in zip(self.rows, scores, strict=True):
                row[method] = both

    def export(self, folder: Path) -> None:
        settings = {"models": self.models, "tagger": self.answers.tagger, "weights": self.weights[self.methods[0]]}
        write_settings(folder / "export", "claims", settings | {"grounder_weights": self.weights.get("grounder")})

    def write_results(self, folder: Path) -> None:
        write_predictions(folder, self.rows)

    def _is_used(self, feature: str) -> bool:
        can_be_asked = bool(self.models["matcher"]) or not feature.endswith("/matched")
        return can_be_asked and any(USES[method](feature) for method in self.methods)

    def _score(self, method: str, caption: str, measured: ByCaption) -> float:
        """A caption with nothing to judge passes."""
        if method == "blind":
            return blind_score(caption, self.weights[method])
        score = probability(measured[caption], self.weights[method])
        return 0.5 if score is None else score

    def _examples(self) -> list[tuple[Path, ClaimPair, ByCaption]]:
        """What all ranks have seen since the last call, each photo once."""
        photos, self.seen = gathered(self, self.seen), {}
        return [(item.photo, pair, measured) for item, measured in photos for pair in item.pairs]
