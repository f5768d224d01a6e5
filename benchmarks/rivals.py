"""`check --quick`: fitting its weights on FOIL-mini's training photos, and words outside its lists."""

import random
import re

import torch
from fieldmark.datamodules.foil import FoilDataModule
from torch.nn.utils.rnn import pad_sequence

from benchmarks.tables import print_table
from fieldmark.captions.foil.checker import QuickChecker
from fieldmark.captions.foil.measures import MEASURES, GroundedPhoto, ObjectEmbeddings, claim_queries
from fieldmark.captions.foil.paper_critic import binary_loss
from fieldmark.captions.foil.scorers import distinct_claims, length_allowance
from fieldmark.photos.grounding import pretrained_encoder
from fieldmark.runs.config.compose import compose
from fieldmark.runs.config.plan import plan
from fieldmark.text.noun_phrases import Caption, CaptionChunker, with_wrong_colour, with_wrong_object
from fieldmark.text.objects import ObjectLexicon, built_in_objects

# Nothing in FOIL or made by rule tells a true `large` from a false one, so such words only break ties.
FIXED = {"modifier": 4.0, "modifier_gain": 1.0}


def measured_captions(data: FoilDataModule, unlisted: ObjectLexicon) -> tuple[torch.Tensor, torch.Tensor]:
    """FOIL's pairs, a third of them again with their words unlisted, and as many made up by rule.

    Returns the measures (captions, claims, measures) and the length allowances of true and false captions in turn.
    """
    lexicon, encoder, rng = built_in_objects(), pretrained_encoder(), random.Random(0)
    chunker = CaptionChunker(lexicon, data.tagger)
    photos: list[tuple] = []
    for item in data.train + data.dev:
        true = chunker([pair.true for pair in item.pairs])
        real: list[tuple[Caption, Caption]] = list(zip(true, chunker([pair.foil for pair in item.pairs]), strict=True))
        made_up = [(caption, with_wrong_object(caption, true, lexicon, rng)) for caption in true]
        made_up += [(caption, with_wrong_colour(caption, lexicon, rng)) for caption in true]
        photos.append((item.photo, real + [pair for pair in made_up if pair[1]], real[::3]))
    captions = {caption for _, pairs, _ in photos for pair in pairs for caption in pair}
    claims = {claim for caption in captions for claim in distinct_claims(caption)}
    encoder.cache_phrases(sorted({query for claim in claims for query in claim_queries(claim, lexicon)}))

    listed_objects, unlisted_objects = ObjectEmbeddings(encoder, lexicon), ObjectEmbeddings(encoder, unlisted)
    measures, allowances = [], []
    for path, listed_pairs, unlisted_pairs in photos:
        for objects, pairs in ((listed_objects, listed_pairs), (unlisted_objects, unlisted_pairs)):
            photo = GroundedPhoto(encoder.scene(path), objects)
            for pair in pairs:
                both = [distinct_claims(caption) for caption in pair]
                if all(both):
                    measures += [photo.measure(own).cpu() for own in both]
                    allowances += [length_allowance(own) for own in both]
    return pad_sequence(measures, batch_first=True), torch.tensor(allowances)


def fit(measures: torch.Tensor, allowances: torch.Tensor) -> dict[str, float]:
    fixed = torch.tensor([FIXED.get(name, 0) for name in MEASURES])
    is_free = torch.tensor([name not in FIXED for name in MEASURES])
    is_padding = ~measures.any(dim=2)
    weight = torch.zeros(len(MEASURES), requires_grad=True)
    optimizer = torch.optim.LBFGS([weight], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        doubt = (-measures @ (weight * is_free + fixed)).masked_fill(is_padding, -1e4)
        logits = allowances - doubt.logsumexp(dim=1)  # as `WordScorer` gives them
        total = binary_loss(logits) + 1e-4 * weight.square().sum()
        total.backward()
        return total

    optimizer.step(loss)
    return {name: round(value, 2) for name, value in zip(MEASURES, (weight * is_free + fixed).tolist(), strict=True)}


def through_check(data: FoilDataModule, lexicon: ObjectLexicon) -> list[str]:
    """What a user sees: the verdict, the wrong word and the corrected caption."""
    checker = QuickChecker(pretrained_encoder(), data.tagger, lexicon)
    hits = []
    for item in data.test:
        for pair in (pair for pair in item.pairs if pair.part == "foil"):
            true, foil = checker.check(item.photo, [pair.true, pair.foil])
            named = checker.check(item.photo, [pair.foil], threshold=1.0)[0]["wrong_word"] or ""
            corrected = bool(re.search(rf"\b{pair.target_word}", foil["correction"] or "", re.IGNORECASE))
            hits.append([true["ok"] is not False, foil["ok"] is False, pair.foil_word in named.lower(), corrected])
    passed, caught, found, corrected = torch.tensor(hits).float().mean(dim=0).tolist()
    return [f"{value:.3f}" for value in ((passed + caught) / 2, passed, caught, found, corrected)]


def main() -> None:
    data = FoilDataModule(**plan(compose("foil/critic"))[1].data)
    lexicon = built_in_objects()
    unlisted = lexicon.without({lexicon.lemma(word) for word in data.swap_words})
    print(f"\nWEIGHTS = {fit(*measured_captions(data, unlisted))}")
    rows = {"As shipped": lexicon, "With the swap words taken out of its lists": unlisted}
    columns = ["", "classification", "true", "foil", "detection", "corrected to the very word"]
    print_table("`check --quick`", columns, ([name, *through_check(data, own)] for name, own in rows.items()))
