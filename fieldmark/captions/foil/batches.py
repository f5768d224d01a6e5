"""The inputs of `PhraseCritic`'s batches: FOIL's pairs, chunked and grounded."""

import random
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from fieldmark.captions.foil.measures import GroundedPhoto, ObjectEmbeddings, claim_queries, word_claims
from fieldmark.captions.foil.pairs import ChunkedPair, PhotoPairs
from fieldmark.captions.foil.paper_critic import CaptionPhrases, ground_phrases
from fieldmark.captions.foil.scorers import CaptionedPhoto, MeasuredClaims, measure_claims
from fieldmark.text.noun_phrases import Caption, CaptionChunker, judged, replaced, with_wrong_object

PHOTOS_IN_MEMORY = 1024  # whose measures are kept between epochs


class FoilTensors(NamedTuple):
    """A training batch. In both parts, the captions are true and false in turn."""

    phrases: CaptionPhrases  # FOIL's pairs, for the paper's critic and its blind control
    claims: MeasuredClaims  # those and the made-up pairs, for our critic


class GroundedPairs:
    """One photo of a dev or test batch. The tasks try further captions on it, so it comes whole."""

    def __init__(self, path: Path, photo: GroundedPhoto, pairs: Sequence[ChunkedPair]) -> None:
        self.path, self.photo, self.pairs = path, photo, pairs

    @property
    def examples(self) -> list[CaptionedPhoto]:
        """True, foil, true, foil, …"""
        return [(self.photo, caption) for pair in self.pairs for caption in (pair.true, pair.foil)]


class FoilLoader:
    """Chunks the captions and grounds them.

    Args:
        swaps: False captions to make up for each of FOIL's, in training.
        barred: The names that those may not swap.
    """

    def __init__(
        self, objects: ObjectEmbeddings, chunker: CaptionChunker, swaps: float, barred: Collection[str]
    ) -> None:
        self.objects, self.chunker, self.swaps, self.barred = objects, chunker, swaps, barred
        self.encoder, self.lexicon = objects.encoder, objects.lexicon
        self.photo = lru_cache(PHOTOS_IN_MEMORY)(self._ground)
        self._chunked: dict[PhotoPairs, list[ChunkedPair]] = {}

    def __call__(self, items: Sequence[PhotoPairs], *, training: bool) -> FoilTensors | list[GroundedPairs]:
        self.prepare(items, training=training)
        loaded = [GroundedPairs(item.photo, self.photo(item.photo), self._chunked[item]) for item in items]
        if not training:
            return loaded
        real = [example for own in loaded for example in own.examples]
        augmented = [example for own in loaded for example in own.examples + self.made_up(own)]
        nouns = [(photo, _nouns_only(caption)) for photo, caption in augmented]
        return FoilTensors(ground_phrases(real), measure_claims(nouns))

    def prepare(self, items: Sequence[PhotoPairs], *, training: bool = False, targets: Sequence[str] = ()) -> None:
        """Chunk the captions that are new, and encode all that will be asked of them. A whole split at once is faster.

        `targets` are the words that the correction task will try in each foil.
        """
        items = [item for item in items if item not in self._chunked]
        if not items:
            return
        texts = list(dict.fromkeys(text for item in items for pair in item.pairs for text in (pair.true, pair.foil)))
        captions = dict(zip(texts, self.chunker(texts), strict=True))
        for item in items:
            self._chunked[item] = [ChunkedPair(pair, captions[pair.true], captions[pair.foil]) for pair in item.pairs]

        queries = _phrase_queries(captions.values())
        for caption in captions.values():
            for claim in word_claims(_nouns_only(caption) if training else caption).values():
                queries.update(claim_queries(claim, self.lexicon))
        names = [self.lexicon.lemma(target) for target in targets]
        for pair in (pair for item in items for pair in self._chunked[item]):
            if names and (wrong := pair.wrong):
                queries |= _phrase_queries(replaced(pair.foil, wrong, name) for name in names)
        self.encoder.cache_phrases(sorted(queries))

    def _ground(self, path: Path) -> GroundedPhoto:
        return GroundedPhoto(self.encoder.scene(path), self.objects)

    def made_up(self, own: GroundedPairs) -> list[CaptionedPhoto]:
        """More pairs, with any listed object as the wrong word, so that the critic cannot lean on FOIL's few."""
        rng = random.Random(random.random())
        true_captions = [pair.true for pair in own.pairs]
        count = int(self.swaps * len(true_captions) + rng.random())  # rounded up or down at random
        examples = []
        for true in rng.choices(true_captions, k=count):
            if false := with_wrong_object(true, true_captions, self.lexicon, rng, self.barred):
                examples += [(own.photo, true), (own.photo, false)]
        return examples


def _nouns_only(caption: Caption) -> Caption:
    return tuple(phrase._replace(modifiers=()) for phrase in caption)


def _phrase_queries(captions: Iterable[Caption]) -> set[str]:
    return {phrase.query for caption in captions for phrase in judged(caption)}
