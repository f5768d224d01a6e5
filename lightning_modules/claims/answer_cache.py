"""The verifiers behind the feature store. With a warm cache, no photo is opened and no model is loaded."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch

from datamodules.claims.pairs import PairedPhoto
from datamodules.claims.parser import parse
from datamodules.io.files import digest
from datamodules.io.photos import photo_key, read_photo
from datamodules.io.store import FeatureStore
from lightning_modules.claims.questions import Probe
from lightning_modules.claims.scorer import Answer, Features, measure
from lightning_modules.claims.verifiers import Verifiers, Views

Measured = dict[str, list[list[Features]]]  # for each caption of a photo, each sentence's claims


class CachedAnswers:
    """The `InputLoader` that measures the `wanted` features of each photo's captions."""

    def __init__(self, verifiers: Verifiers, tagger: str, wanted: Callable[[str], bool]) -> None:
        self.verifiers, self.tagger, self.wanted = verifiers, tagger, wanted
        revisions = {
            "verifier": verifiers.settings["verifier_revision"],
            "grounder": verifiers.settings["grounder_revision"],
        }
        self.stores = {
            role: FeatureStore({"kind": "answers", "revision": revision, "precision": verifiers.number_format})
            for role, revision in revisions.items()
        }

    def __call__(self, items: Sequence[PairedPhoto], *, training: bool = False) -> list[Measured]:
        return [self._measured(item) for item in items]

    def _measured(self, item: PairedPhoto) -> Measured:
        parsed = parse(item.captions, self.tagger)
        sentences = [sentence for caption in parsed for sentence in caption]
        features = iter(measure(sentences, self.about(item.photo), self.wanted))
        return {text: [next(features) for _ in caption] for text, caption in zip(item.captions, parsed, strict=True)}

    def about(self, photo: Path) -> Answer:
        """However often it is asked, each model looks at the photo once at most."""
        return partial(self._log_odds, photo, Views(self.verifiers, cache(lambda: read_photo(photo).image)))

    def _log_odds(self, photo: Path, views: Views, probes: Iterable[Probe]) -> dict[Probe, float]:
        odds: dict[Probe, float] = {}
        keys = {probe: digest(photo_key(photo), probe) for probe in probes}
        for role, store in self.stores.items():
            own = {key: probe for probe, key in keys.items() if probe.role == role}
            if missing := sorted(store.missing(list(own))):
                with torch.autocast(self.verifiers.device.type, enabled=False):
                    answers = views.log_odds(own[key] for key in missing)
                store.write(missing, {"log_odds": np.array(list(answers.values()))})
            odds |= dict(zip(own.values(), store.read(list(own), "log_odds").tolist(), strict=True))
        return odds
