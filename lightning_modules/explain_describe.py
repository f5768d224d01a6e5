"""The stage that writes captions for the photos that have none."""

import logging
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from fieldmark.captions.claims.questions import COLOUR_WORDS
from fieldmark.encoders import pretrained
from fieldmark.encoders.verifiers.loading import load_verifier
from fieldmark.encoders.verifiers.protocol import Question, Verifier, View
from fieldmark.encoders.vision.backbone import crop_to
from fieldmark.encoders.vision.scene_encoder import VisionSettings
from fieldmark.explain.describing import (
    colour_question,
    presence_question,
    propose_parts,
    telling_parts,
    write_captions,
)
from fieldmark.explain.examples import Example, repeated_captions, write_examples
from fieldmark.io.arrays import Arrays
from fieldmark.io.errors import InputError
from fieldmark.io.files import digest, write_json
from fieldmark.io.photos import photo_key, read_photo
from fieldmark.io.progress import progress
from fieldmark.io.store import FeatureStore
from fieldmark.photos.batches import SPLITS, InputLoader, PhotoBatch, no_inputs

from .explain_stage import DEFAULTS, MODEL_CAPTIONS, ExplainStage
from .photo_stage import gathered, in_float32

log = logging.getLogger(__name__)

DESCRIBE = DEFAULTS["describe"]
PROPOSING_PHOTOS = 16


class Describe(ExplainStage):
    """`predict` asks the verifier about the crop round each uncaptioned photo's subject. With none, it loads nothing.

    Args:
        vision: The frozen encoders, as for `Explainer`. They find the subject, and set the verifier's precision.
        verifier: A BLIP-VQA or a chat vision-language model, by its name on the hub or its folder.
        detail: The side at which BLIP sees the crop, as a share of its own.
        sure: Beyond its two surest parts, a caption names those whose colour has this probability.
    """

    writes = ("captions",)
    may_read = ()

    def __init__(
        self,
        vision: VisionSettings = DEFAULTS["vision"],
        verifier: str = DESCRIBE["verifier"],
        detail: Annotated[float, Field(gt=0, le=1)] = DESCRIBE["detail"],
        sure: Annotated[float, Field(ge=0, le=1)] = DESCRIBE["sure"],
    ) -> None:
        super().__init__(vision)
        self.verifier_name, self.detail, self.sure = verifier, detail, sure
        self.parts: list[str] = []
        self.captions: dict[str, list[str]] = {}  # by `photo_key`

    def input_loader(self) -> InputLoader[Example, None]:
        return no_inputs

    @cached_property
    def pinned_verifier(self) -> tuple[str, str]:
        return pretrained.pin(self.verifier_name)

    @cached_property
    def verifier(self) -> Verifier:
        return load_verifier(*self.pinned_verifier, self.encoder.device, self.encoder.number_format)

    @cached_property
    def store(self) -> FeatureStore:
        crop = {"backbone_revision": self.vision["backbone_revision"], "detail": self.detail}
        model = {"revision": self.pinned_verifier[1], "precision": self.encoder.number_format}
        return FeatureStore({"kind": "colours"} | crop | model, "answer")

    def on_predict_start(self) -> None:
        self._seen: dict[str, tuple[str, np.ndarray]] = {}  # each photo's key and `_colours`, with its subject's last
        examples = [example for split in SPLITS for example in getattr(self.data, split)]
        if count := sum(not example.captions for example in examples):
            self.parts = list(self.data.parts) or self._propose_parts()
            if self.trainer.is_global_zero:
                log.info(
                    f"{count:,} of {len(examples):,} photos have no caption. Asking about: {', '.join(self.parts)}."
                )

    @in_float32
    def predict_step(self, batch: PhotoBatch[Example, None]) -> None:
        for example in batch.items:
            if not example.captions:
                key = photo_key(example.photo)
                self._seen[key] = key, self._colours(example.photo)

    def on_predict_end(self) -> None:
        seen, asked = dict(gathered(self, self._seen)), self.parts
        if seen and not self.data.parts:
            is_enough = len(seen) >= PROPOSING_PHOTOS
            self.parts = telling_parts(asked, np.stack(list(seen.values()))[:, :-1]) if is_enough else asked[1:]
        for key, colours in seen.items():
            present = {part: own.tolist() for part in self.parts if (own := colours[asked.index(part)]).any()}
            by_part = present or {self.data.subject: colours[-1].tolist()}
            self.captions[key] = write_captions(by_part, self.data.lexicon, self.sure)
        self.summary = {"model_labelled_photos": len(self.captions)}

    def write_results(self, folder: Path) -> None:
        write_json(folder / MODEL_CAPTIONS, {"parts": self.parts, "captions": self.captions})
        if not self.captions:
            return
        self.data.add_captions(self.captions, self.parts)
        for source, examples in self.data.by_source().items():
            if any(example.model_labelled for example in examples):
                write_examples(folder / ("captions.csv" if source == "train" else f"{source}_captions.csv"), examples)
        log.info(f"The model-labelled captions are in {folder / 'captions.csv'}. Edit it, and pass it as data.train.")
        for weakness in repeated_captions(self.data.train):
            log.warning(weakness)

    def _propose_parts(self) -> list[str]:
        """Every rank looks at the same photos, which are spread over the classes."""
        train: Sequence[Example] = self.data.train
        sample = train[:: max(1, len(train) // PROPOSING_PHOTOS)][:PROPOSING_PHOTOS]
        views = (
            self._look(example.photo) for example in progress("naming parts", len(sample), "photo", iterable=sample)
        )
        parts = propose_parts(views, self.data.lexicon, self.data.tagger)
        if len(parts) < 2:
            raise InputError(
                f"{self.verifier_name} could name fewer than two parts of a {self.data.subject}.\n"
                "Name some yourself, as in data.parts=[petals,centre,leaves]."
            )
        return [self.data.lexicon.subject, *parts]

    def _colours(self, photo: Path) -> np.ndarray:
        """(parts + 1, colours): the probability of each, or zeros for a part that the photo lacks."""
        view, subject = cache(lambda: self._look(photo)), self.data.lexicon.subject

        def answers(questions: Sequence[Question]) -> np.ndarray:
            def ask(missing: list[Question]) -> Arrays:
                found = [answer.exp().numpy() for answer in view().choose(missing)]
                return {"colours": np.stack([np.pad(own, (0, len(COLOUR_WORDS) - len(own))) for own in found])}

            return self.store.map(questions, lambda question: digest(photo_key(photo), question), ask)["colours"]

        parts = [*self.parts, subject]
        is_there = answers([presence_question(part, subject) for part in self.parts])[:, 0] >= 0.5
        present = [place for place, part in enumerate(parts) if part == subject or is_there[place]]
        colours = np.zeros((len(parts), len(COLOUR_WORDS)), np.float32)
        colours[present] = answers([colour_question(parts[place], subject) for place in present])
        return colours

    def _look(self, photo: Path) -> View:
        features = self.encoder.scene(photo).backbone
        assert features
        return self.verifier.look(crop_to(read_photo(photo).image, features.window.cpu()), self.detail)
