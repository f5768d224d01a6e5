"""The weights with which a verifier's answers are scored, where no run has fitted any."""

import logging
from pathlib import Path

from safetensors import SafetensorError, safe_open

from fieldmark.captions.claims.scorer import WHOLE_DECIDES, Weights
from fieldmark.captions.claims.verifiers import VerifierSettings
from fieldmark.io.files import digest, read_json

log = logging.getLogger(__name__)

BUILT_IN_WEIGHTS = Path(__file__).with_name("model.json")  # the export of experiments/claims/fit.yaml
FITTED_MODEL = "a33a7f1ee043cb06115165b298ed3f4e"  # `_sampled` of the verifier that they were fitted for

# A verifier's own probabilities, from the plainest question about each claim. Their product would fail most true
# sentences, so the answer about the whole sentence is its score, and the claims' answers say which words are to blame.
UNFITTED: Weights = {
    **dict.fromkeys(("object/there", "part/had", "attribute/there", "having/had", "relation/described"), 1.0),
    **dict.fromkeys(("count/counted", "several/counted", "colour/described", "marking/present"), 1.0),
    **{"negation/there": -1.0, WHOLE_DECIDES: 1.0},
    **dict.fromkeys(("sentence/shown", "tag/shown", "title/shown"), 1.0),
}


def weights_for(models: VerifierSettings) -> Weights:
    """The built-in weights belong to one model, under its name or in a folder. `models` must be pinned."""
    built_in, verifier = read_json(BUILT_IN_WEIGHTS), models["verifier"]
    if verifier == models["grounder"]:
        return built_in["grounder_weights"]
    if verifier == built_in["models"]["verifier"] or _sampled(Path(verifier)) == FITTED_MODEL:
        return built_in["weights"] if models.get("matcher") else unmatched(built_in["weights"])
    log.info(f"Scores are {verifier}'s own probabilities. To calibrate them, run claims/fit.")
    return UNFITTED


def unmatched(weights: Weights) -> Weights:
    """Those that need no matcher. It can only lower a score, and seldom does so for a true caption."""
    return {name: weight for name, weight in weights.items() if not name.startswith("caption/")}


def needs_matcher(weights: Weights) -> bool:
    return unmatched(weights) != weights


def _sampled(folder: Path) -> str | None:
    """A hash of the first numbers of each layer's tensors. It tells a copy of a model from a fine-tuned one."""
    try:
        with safe_open(folder / "model.safetensors", "pt") as file:
            names = sorted(name for name in file.keys() if ".layer" in name)  # noqa: SIM118, since it is no dict
            return digest([file.get_slice(name)[:1].flatten()[:8].tolist() for name in names])
    except (OSError, SafetensorError, IndexError):
        return None
