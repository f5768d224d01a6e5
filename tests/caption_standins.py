"""A grounder that sees exactly what a test says is in the photo, so that each verdict has a right answer."""

import zlib

import torch

from fieldmark.encoders.vision.grounder import OwlViT
from fieldmark.encoders.vision.scene import Regions

WIDTH = 2048
COLOUR_WEIGHT = 0.6


def _vector(phrase):
    """Each word has its own direction, and the last one counts most."""
    *modifiers, noun = phrase.removeprefix("a ").split()
    vector = torch.zeros(WIDTH)
    for word, weight in [(noun, 1.0), *((modifier, COLOUR_WEIGHT) for modifier in modifiers)]:
        vector += weight * torch.randn(WIDTH, generator=torch.Generator().manual_seed(zlib.crc32(word.encode())))
    return vector / vector.norm()


def show(monkeypatch, objects):
    """From now on every photo has these `objects`: a phrase for each, with its box in fractions of the photo."""
    embeddings = torch.stack([_vector(phrase) for phrase in objects])
    ones = torch.ones(len(objects))
    regions = Regions(torch.tensor(list(objects.values())), embeddings, -0.7 * ones, 12 * ones)
    monkeypatch.setattr(OwlViT, "propose", lambda self, images, *rest: [regions] * len(images))
    monkeypatch.setattr(OwlViT, "embed", lambda self, phrases: torch.stack([_vector(phrase) for phrase in phrases]))
