"""Checking captions with the grounder alone: each one's verdict, its wrong words, and their corrections."""

import logging
import zlib
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypedDict, cast

import torch

from fieldmark.captions.foil.measures import GroundedPhoto, ObjectEmbeddings, WordClaim, corrections, word_claims
from fieldmark.captions.foil.scorers import (
    Method,
    PlattScaling,
    WordScorer,
    distinct_claims,
    length_allowance,
    measure_claims,
    pooled,
)
from fieldmark.captions.verdicts import (
    NOT_ENGLISH,
    CheckedCaption,
    CheckedClaim,
    CheckedPhrase,
    CheckedSentence,
    caption_verdict,
    unjudged,
    why_unchecked,
)
from fieldmark.encoders.pretrained import loaded_once
from fieldmark.encoders.vision.scene_encoder import CachedEncoder, VisionSettings, pin_vision
from fieldmark.io.errors import InputError
from fieldmark.io.photos import Photo, in_pixels, photo_size
from fieldmark.io.saved import SETTINGS, SavedModel
from fieldmark.photos.critic import CriticNetwork
from fieldmark.text.claims.words import is_framing
from fieldmark.text.language import QUOTE, is_english
from fieldmark.text.noun_phrases import (
    Caption,
    CaptionChunker,
    NounPhrase,
    Word,
    inflected,
    judged,
    rewritten,
    sentence_spans,
)
from fieldmark.text.objects import ObjectLexicon, ObjectLists, built_in_objects
from fieldmark.text.tagger import Tagger, check_tagger

log = logging.getLogger(__name__)

SERVED: Method = "critic"  # the one trained method that scores each word, as a record needs


class CaptionModelSettings(TypedDict):
    """What model.json holds of a trained caption critic."""

    vision: VisionSettings
    tagger: Tagger
    method: Method  # whose figures go by the plain names, such as test/foil_accuracy
    weights: dict[str, float]  # of each of the `MEASURES`
    things: ObjectLists
    targets: list[str]  # the words among which FOIL's correction task chooses
    calibrations: dict[Method, Sequence[float]]  # scale and shift


def read_settings(saved: SavedModel) -> CaptionModelSettings:
    if absent := sorted(CaptionModelSettings.__required_keys__ - saved.settings.keys()):
        raise InputError(f"{saved.folder / SETTINGS} is damaged: it lacks '{absent[0]}'.")
    check_tagger(saved.settings["tagger"])
    return cast(CaptionModelSettings, {key: saved.settings[key] for key in CaptionModelSettings.__annotations__})


def warn_unless_served(method: Method) -> None:
    if method != SERVED:
        log.warning(
            f"This model's plain metrics, such as test/foil_accuracy, are those of the method '{method}'. "
            f"`check` uses its method '{SERVED}', whose metrics are under test/{SERVED}/."
        )


class QuickChecker:
    """Judges each noun and colour by the grounder. Without a `scorer` it needs no training: that is `check --quick`."""

    cut = 0.02  # its doubts are so often wrong that few can be acted on

    def __init__(
        self,
        encoder: CachedEncoder,
        tagger: Tagger,
        lexicon: ObjectLexicon | None = None,
        scorer: WordScorer | None = None,
        calibration: PlattScaling | None = None,
    ) -> None:
        self.encoder = encoder
        self.lexicon = lexicon or built_in_objects()
        self.chunker = CaptionChunker(self.lexicon, tagger)
        self.scorer = scorer or WordScorer()
        self.calibration = calibration or PlattScaling()

    @classmethod
    def load(cls, saved: SavedModel, device: torch.device, precision: str | None = None) -> Self:
        """A trained caption critic. `precision` replaces its own."""
        settings = read_settings(saved)
        vision = cast(VisionSettings, {**settings["vision"], "precision": precision or settings["vision"]["precision"]})
        return cls(
            CachedEncoder(pin_vision(vision), device),
            settings["tagger"],
            ObjectLexicon(settings["things"]),
            WordScorer(CriticNetwork.load(saved.folder / SERVED, device), settings["weights"]),
            PlattScaling(*settings["calibrations"][SERVED]),
        )

    @loaded_once
    def objects(self) -> ObjectEmbeddings:
        return ObjectEmbeddings(self.encoder, self.lexicon)

    @property
    def settings(self) -> dict[str, Any]:
        """All that its verdicts depend on, as JSON."""
        critic = self.scorer.critic.state_dict() if self.scorer.critic else {}
        return {
            "vision": self.encoder.photo_store.settings,
            "tagger": self.chunker.tagger,
            "things": self.lexicon.lists,
            "weights": self.scorer.weights,
            "critic": {name: zlib.crc32(tensor.cpu().numpy().tobytes()) for name, tensor in critic.items()},
            "calibration": self.calibration,
        }

    def prepare(self, photos: Iterable[Path] = (), boxes: bool = True) -> None:
        """Load the models now, and check that the feature cache has room for these photos."""
        self.chunker(["a test"])
        self.objects.embed(["test"])
        self.encoder.check_space(photos)

    def check(
        self, photo: Photo | Path, captions: Sequence[str], threshold: float = 0.5, boxes: bool = True
    ) -> list[CheckedCaption]:
        """All the captions of one photo. A photo that is given by its path goes through the feature cache."""
        if isinstance(photo, Path):
            scene, size = self.encoder.scene(photo), photo_size(photo)
        else:
            (scene,), size = self.encoder.encode([photo.image]), photo.size
        grounded = GroundedPhoto(scene, self.objects)
        return [self.check_grounded(grounded, size, caption, threshold) for caption in captions]

    @torch.no_grad()
    def check_grounded(
        self, photo: GroundedPhoto, size: tuple[int, int], text: str, threshold: float = 0.5
    ) -> CheckedCaption:
        if not all(map(is_english, text.splitlines())):
            return unjudged(text, NOT_ENGLISH)
        (caption,) = self.chunker([text])
        return _CaptionVerdict(self, photo, size, text, caption, threshold).record()


class _CaptionVerdict:
    """One caption, scored and corrected, and the record that says so."""

    def __init__(
        self,
        checker: QuickChecker,
        photo: GroundedPhoto,
        size: tuple[int, int],
        text: str,
        caption: Caption,
        threshold: float,
    ) -> None:
        self.photo, self.size, self.text, self.caption, self.threshold = photo, size, text, caption, threshold
        self.calibration, self.cut = checker.calibration, checker.cut
        self.claims = word_claims(caption)
        distinct = distinct_claims(caption)
        logits = checker.scorer.claim_logits(measure_claims([(photo, caption)]))
        self.logits = dict(zip(distinct, logits.tolist(), strict=True))
        allowance = length_allowance(distinct)
        self.scores = {word: self._probability(self.logits[claim] + allowance) for word, claim in self.claims.items()}
        self.score = self._score_of(list(self.claims))
        self.wrong = self._wrong_words()
        self.changes = corrections(photo, {word: self.claims[word] for word in self.wrong})

    def record(self) -> CheckedCaption:
        unchecked = why_unchecked(self.text, self.score, self._unread())
        return CheckedCaption(
            caption=self.text,
            verdict=caption_verdict(self.score, self.threshold, self.cut, unchecked),
            score=self.score,
            ok=None if self.score is None else not self.wrong,
            unchecked=unchecked,
            wrong_word=self._written(self.wrong[0]) if self.wrong else None,
            correction=rewritten(self.text, self.changes) if self.changes else None,
            phrases=[self._phrase(phrase) for phrase in self.caption],
            claims=[claim for phrase in self.caption for claim in self._claims_in(phrase)],
            sentences=[self._sentence(start, end) for start, end in sentence_spans(self.text)],
        )

    def _unread(self) -> list[str]:
        """The caption's subject, if that is no thing that a box can confirm, and whatever it quotes."""
        named = (phrase for phrase in self.caption if not phrase.denied and not is_framing(self._written(phrase)))
        subject = [self._written(phrase) for phrase in islice(named, 1) if not phrase.nouns]
        return subject + QUOTE.findall(self.text)

    def _probability(self, logit: float) -> float:
        return float(torch.tensor(self.calibration(logit)).sigmoid())

    def _score_of(self, words: Sequence[Word]) -> float | None:
        """The probability that all these words are true."""
        claims = list(dict.fromkeys(self.claims[word] for word in words))
        if not claims:
            return None
        logits = torch.tensor([self.logits[claim] for claim in claims])
        return self._probability(float(pooled(logits)) + length_allowance(claims))

    def _wrong_words(self) -> list[Word]:
        """The worst first. Of an object that is not there, only the noun is wrong."""
        if self.score is None or self.score >= self.threshold:
            return []
        lowest = min(self.scores.values())  # a caption can fail on several small doubts
        doubted = {word for word, score in self.scores.items() if score < self.threshold or score == lowest}
        wrong = []
        for phrase in judged(self.caption):
            nouns = [word for word in phrase.nouns if word in doubted]
            wrong += nouns or [word for word in phrase.modifiers if word in doubted]
        return sorted(wrong, key=lambda word: self.scores[word])

    def _phrase(self, phrase: NounPhrase) -> CheckedPhrase:
        words = phrase.modifiers + phrase.nouns
        wrong = next((word for word in self.wrong if word in words), None)
        shown = words[-1] if words else None
        if wrong in self.changes and wrong in phrase.nouns:
            shown = wrong
        return CheckedPhrase(
            text=self._written(phrase),
            span=[phrase.start, phrase.end],
            box=self._box(shown) if shown else None,
            score=min((self.scores[word] for word in words), default=None),
            verdict="doubted" if wrong else "supported" if words else "not judged",
            wrong_word=self._written(wrong) if wrong else None,
            suggestion=inflected(self.text, wrong, self.changes[wrong]) if wrong in self.changes else None,
        )

    def _claims_in(self, phrase: NounPhrase) -> list[CheckedClaim]:
        if not phrase.nouns:
            return [
                CheckedClaim(
                    text=f"no {self._written(phrase)}" if phrase.denied else self._written(phrase),
                    kind="negation" if phrase.denied else "object",
                    span=[phrase.start, phrase.end],
                    score=None,
                    verdict="not judged",
                    box=None,
                )
            ]
        is_absent = any(noun in self.wrong for noun in phrase.nouns)  # then what it is like cannot be judged
        claims = []
        for word in phrase.modifiers + phrase.nouns:
            is_judged = word in phrase.nouns or not is_absent
            claims.append(
                CheckedClaim(
                    text=self.claims[word].text,
                    kind="object" if word in phrase.nouns else "attribute",
                    span=[word.start, word.end],
                    score=self.scores[word] if is_judged else None,
                    verdict="doubted" if word in self.wrong else "supported" if is_judged else "not judged",
                    box=self._box(word) if is_judged else None,
                )
            )
        return claims

    def _sentence(self, start: int, end: int) -> CheckedSentence:
        score = self._score_of([word for word in self.claims if start <= word.start < end])
        ok = None if score is None else score >= self.threshold
        return CheckedSentence(text=self.text[start:end], span=[start, end], score=score, ok=ok)

    def _box(self, word: Word) -> list[float]:
        """A wrong object has no place in the photo, so it gets the box of the one that would replace it."""
        claim = self.claims[word]
        if word in self.changes and not claim.modifier:
            claim = WordClaim(self.changes[word])
        return in_pixels(self.photo.scene.regions.boxes[self.photo.region(claim)].tolist(), self.size)

    def _written(self, part: Word | NounPhrase) -> str:
        return self.text[part.start : part.end]
