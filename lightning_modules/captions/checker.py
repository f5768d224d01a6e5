"""Checking one caption: its verdict, its wrong words, and what should stand in their place."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from datamodules.captions.chunker import Caption, CaptionChunker, NounPhrase, Word, judged
from datamodules.captions.mending import inflected, mended
from datamodules.captions.things import Things, built_in_things
from datamodules.io.files import read_json
from datamodules.io.photos import in_pixels
from datamodules.text.tagger import Tagger, check_tagger
from lightning_modules.backends.scene import Scene
from lightning_modules.backends.scene_cache import CachedEncoder
from lightning_modules.backends.scene_encoder import pinned
from lightning_modules.captions.corrections import corrections
from lightning_modules.captions.evidence import Claim, Evidence, Vocabulary, claims_of, prompt
from lightning_modules.captions.scorers import WordByWord, allowance, pooled
from lightning_modules.vision.critic import CriticNetwork


class Checker:
    def __init__(
        self,
        encoder: CachedEncoder,
        tagger: Tagger,
        things: Things | None = None,
        scorer: WordByWord | None = None,
        calibration: Sequence[float] = (1.0, 0.0),
    ) -> None:
        """With no `scorer`, it judges by the pretrained grounder alone. `calibration` scales and shifts its logits."""
        self.encoder, self.things = encoder, things or built_in_things()
        self.chunker, self.scorer = CaptionChunker(self.things, tagger), scorer or WordByWord()
        self.scale, self.shift = calibration

    @classmethod
    def load(cls, folder: Path, device: torch.device, precision: str | None = None) -> "Checker":
        settings = read_json(folder / "model.json")
        settings["vision"]["precision"] = precision or settings["vision"]["precision"]
        check_tagger(settings["tagger"])
        scorer = WordByWord(CriticNetwork.load(folder / "critic", device), settings["weights"])
        encoder, things = CachedEncoder(pinned(settings["vision"]), device), Things(settings["things"])
        return cls(encoder, settings["tagger"], things, scorer, settings["calibrations"]["critic"])

    @cached_property
    def vocabulary(self) -> Vocabulary:
        self.encoder.remember(list(map(prompt, self.things.names)))
        return Vocabulary(self.encoder, self.things)

    def prepare(self) -> None:
        """Load everything now."""
        self.chunker(["a test"])
        self.vocabulary.embed(["test"])

    def evidence(self, scene: Scene) -> Evidence:
        """What all the captions of one photo are checked against."""
        return Evidence(scene, self.vocabulary)

    @torch.no_grad()
    def check(self, evidence: Evidence, size: tuple[int, int], text: str, threshold: float) -> dict[str, Any]:
        (caption,) = self.chunker([text])
        claims = claims_of(caption)
        score, chances = self._chances(evidence, list(dict.fromkeys(claims.values())))
        wrong = self._wrong(caption, claims, chances, threshold) if score is not None and score < threshold else []
        changes = corrections(evidence, {word: claims[word] for word in wrong})

        def described(phrase: NounPhrase) -> dict[str, Any]:
            words = phrase.modifiers + phrase.nouns
            doubted, box = next((word for word in wrong if word in words), None), None
            if words:  # a wrong thing has no place in the photo, so it gets the box of the thing that would mend it
                shown = Claim(changes[doubted]) if doubted in changes and doubted in phrase.nouns else claims[words[-1]]
                box = in_pixels(evidence.scene.regions.boxes[evidence.measure([shown])[1][0]].tolist(), size)
            return {
                "text": text[phrase.start : phrase.end],
                "span": [phrase.start, phrase.end],
                "box": box,
                "score": min((chances[claims[word]] for word in words), default=None),
                "verdict": "doubted" if doubted else "supported" if words else "not judged",
                "wrong_word": text[doubted.start : doubted.end] if doubted else None,
                "suggestion": inflected(text, doubted, changes[doubted]) if doubted in changes else None,
            }

        return {
            "caption": text,
            "score": score,
            "ok": None if score is None else not wrong,
            "wrong_word": text[wrong[0].start : wrong[0].end] if wrong else None,
            "correction": mended(text, changes) if changes else None,
            "phrases": list(map(described, caption)),
        }

    def _chances(self, evidence: Evidence, claims: list[Claim]) -> tuple[float | None, dict[Claim, float]]:
        """That the caption is true, and that each of its claims is."""
        if not claims:
            return None, {}
        support = self.scorer.support([(evidence, claim) for claim in claims])
        logits = torch.cat([pooled(support, claims)[None], support + allowance(claims)])
        score, *each = (self.scale * logits + self.shift).sigmoid().tolist()
        return score, dict(zip(claims, each, strict=True))

    def _wrong(
        self, caption: Caption, claims: dict[Word, Claim], chances: dict[Claim, float], threshold: float
    ) -> list[Word]:
        """The worst first. Of a thing that is not there, only the noun is wrong."""
        limit = max(threshold, min(chances.values()) + 1e-9)  # a caption can fail on several small doubts

        def doubted(words: Sequence[Word]) -> list[Word]:
            return [word for word in words if chances[claims[word]] < limit]

        wrong = [word for phrase in judged(caption) for word in doubted(phrase.nouns) or doubted(phrase.modifiers)]
        return sorted(wrong, key=lambda word: chances[claims[word]])
