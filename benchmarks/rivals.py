"""`fieldmark check` with no run: fitting its weights on FOIL-mini's training photos, and words outside its lists."""

import random
import re
from collections.abc import Collection

import torch
from torch.nn.functional import softplus
from torch.nn.utils.rnn import pad_sequence

from benchmarks.tables import print_table
from datamodules.captions.chunker import CaptionChunker
from datamodules.captions.datamodule import FoilDataModule
from datamodules.captions.swaps import recoloured, swapped
from datamodules.captions.things import Things, built_in_things
from datamodules.io.photos import photo_size
from fieldmark.api.photos import pretrained_encoder
from fieldmark.config.compose import compose
from fieldmark.config.plan import plan
from lightning_modules.captions.checker import Checker
from lightning_modules.captions.evidence import MEASURES, Evidence, Vocabulary, claims_of, queries_of
from lightning_modules.captions.scorers import allowance

# Nothing in FOIL or made by rule tells a true `large` from a false one, so such words only break ties.
FIXED = {"modifier": 4.0, "modifier_gain": 1.0}


def without(names: Collection[str]) -> Things:
    lists = built_in_things().lists

    def kept(entries: str) -> str:
        left = ([name for name in entry.strip().split("/") if name not in names] for entry in entries.split(","))
        return ",".join("/".join(entry) for entry in left if entry)

    return Things(lists | {"things": {group: kept(entries) for group, entries in lists["things"].items()}})


def fit(data: FoilDataModule, unlisted: Things) -> dict[str, float]:
    """On FOIL's pairs, a third of them again with their words unlisted, and as many made up by rule."""
    things, encoder, rng = built_in_things(), pretrained_encoder(), random.Random(0)
    chunker, photos = CaptionChunker(things, data.tagger), []
    for item in data.train + data.dev:
        true, foil = (chunker([pair[side] for pair in item.pairs]) for side in (0, 1))
        made = [(c, swapped(c, true, things, rng)) for c in true] + [(c, recoloured(c, things, rng)) for c in true]
        real = list(zip(true, foil, strict=True))
        photos.append((item.photo, real + [(c, false) for c, false in made if false], real[::3]))
    claims = {claim for _, pairs, _ in photos for pair in pairs for c in pair for claim in claims_of(c).values()}
    encoder.remember(sorted({query for claim in claims for query in queries_of(claim, things)}))
    vocabularies, rows = (Vocabulary(encoder, things), Vocabulary(encoder, unlisted)), []
    for photo, *both in photos:
        for vocabulary, pairs in zip(vocabularies, both, strict=True):
            evidence = Evidence(encoder.scene(photo), vocabulary)
            asked = [[list(dict.fromkeys(claims_of(caption).values())) for caption in pair] for pair in pairs]
            rows += [(evidence.measure(own)[0].cpu(), allowance(own)) for pair in asked if all(pair) for own in pair]

    allowances = torch.tensor([allowed for _, allowed in rows])
    x = pad_sequence([measures for measures, _ in rows], batch_first=True)  # (captions, claims, measures)
    fixed, free = (
        torch.tensor([FIXED.get(name, 0) for name in MEASURES]),
        torch.tensor([n not in FIXED for n in MEASURES]),
    )
    weight = torch.zeros(len(MEASURES), requires_grad=True)
    optimizer = torch.optim.LBFGS([weight], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        doubt = (-x @ (weight * free + fixed)).masked_fill(~x.any(dim=2), -1e4)
        logits = allowances - doubt.logsumexp(dim=1)  # as `pooled` gives them
        total = softplus(logits.view(-1, 2) * torch.tensor([-1, 1])).mean() + 1e-4 * weight.square().sum()
        total.backward()
        return total

    optimizer.step(loss)
    return {name: round(value, 2) for name, value in zip(MEASURES, (weight * free + fixed).tolist(), strict=True)}


def through_check(data: FoilDataModule, things: Things) -> list[str]:
    """What a user sees: the verdict, the wrong word and the corrected caption."""
    checker, hits = Checker(pretrained_encoder(), data.tagger, things), []
    for item in data.test:
        seen, size = checker.evidence(checker.encoder.scene(item.photo)), photo_size(item.photo)
        for pair in (pair for pair in item.pairs if pair.part == "foil"):
            true, foil = (checker.check(seen, size, caption, 0.5) for caption in pair[:2])
            named = checker.check(seen, size, pair.foil, 1.0)["wrong_word"] or ""
            mended = bool(re.search(rf"\b{pair.target_word}", foil["correction"] or "", re.IGNORECASE))
            hits.append([true["ok"] is not False, foil["ok"] is False, pair.foil_word in named.lower(), mended])
    passed, caught, found, mended = torch.tensor(hits).float().mean(dim=0).tolist()
    return [f"{value:.3f}" for value in ((passed + caught) / 2, passed, caught, found, mended)]


def main() -> None:
    data = FoilDataModule(**plan(compose("foil/critic"))[1].data)
    unlisted = without({built_in_things().name(word) for word in data.swap_words})
    print(f"\nWEIGHTS = {fit(data, unlisted)}")
    rows = {"As shipped": built_in_things(), "With the swap words taken out of its lists": unlisted}
    columns = ["", "classification", "true", "foil", "detection", "corrected to the very word"]
    print_table("`check` with no run", columns, ([name, *through_check(data, things)] for name, things in rows.items()))
