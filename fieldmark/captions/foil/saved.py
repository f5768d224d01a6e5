"""Writing the folder of a trained caption critic, which `QuickChecker.load` reads.

model.json                 the `CaptionModelSettings`
NAME.json, .safetensors    the network of each method in `TRAINED`
"""

from collections.abc import Callable, Mapping
from pathlib import Path

import torch

from fieldmark.captions.foil.batches import GroundedPairs
from fieldmark.captions.foil.checker import SERVED, CaptionModelSettings, QuickChecker
from fieldmark.captions.foil.measures import claim_queries, word_claims
from fieldmark.captions.foil.scorers import CaptionScorer, PlattScaling
from fieldmark.io.errors import InputError
from fieldmark.io.files import read_json
from fieldmark.io.saved import SETTINGS, SavedModel, write_settings
from fieldmark.io.scratch import scratch_folder
from fieldmark.photos.critic import CriticNetwork

KIND = "captions"
TRAINED = ("critic", "paper", "blind")
NETWORK_FILES = [f"{name}{suffix}" for name in TRAINED for suffix in (".safetensors", ".json")]
TOLERANCE = 1e-3  # between a caption's probability in training and as it is served


def write_model(
    folder: Path,
    settings: CaptionModelSettings,
    networks: Mapping[str, CriticNetwork],
    verify: Callable[[SavedModel], None],
) -> None:
    """The files replace those in `folder` only once `verify` has passed them."""
    folder = folder.resolve()
    with scratch_folder(folder if folder.exists() else folder.parent) as scratch:
        for method in TRAINED:
            networks[method].save(scratch / method)
        write_settings(scratch, KIND, dict(settings))
        verify(SavedModel(scratch, read_json(scratch / SETTINGS)))
        folder.mkdir(exist_ok=True)
        (folder / SETTINGS).unlink(missing_ok=True)  # so that a crash leaves no model of mixed files
        for file in (*NETWORK_FILES, SETTINGS):
            (scratch / file).replace(folder / file)


@torch.no_grad()
def check_served(saved: SavedModel, scorer: CaptionScorer, photos: list[GroundedPairs]) -> None:
    """Refuse a saved model that gives these photos' captions other scores than the `scorer` that was measured."""
    calibration = PlattScaling(*saved.settings["calibrations"][SERVED])
    served = QuickChecker.load(saved, photos[0].photo.encoder.device)
    for own in photos:
        claims = [claim for _, caption in own.examples for claim in word_claims(caption).values()]
        served.encoder.cache_phrases([query for claim in claims for query in claim_queries(claim, served.lexicon)])
        texts = [text for pair in own.pairs for text in (pair.text.true, pair.text.foil)]
        logits = torch.tensor([calibration(score) for score in scorer(own.examples).tolist()])
        records = served.check(own.path, texts, threshold=0)  # at which nothing is corrected
        for record, scored in zip(records, logits.sigmoid().tolist(), strict=True):
            if record["score"] is not None and not abs(record["score"] - scored) <= TOLERANCE:
                raise InputError(
                    f"The model is not saved: it scores “{record['caption'][:60]}” {scored:.3f}, and `check` would "
                    f"give {record['score']:.3f}.\nA saved model is scored by Fieldmark's own code, not a subclass's."
                )
