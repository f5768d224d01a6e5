"""Putting phrases to the verifier of `check`, so that a sentence says only what this photo shows."""

from collections.abc import Sequence

import numpy as np
import torch

from fieldmark.captions.claims.checker import ClaimChecker
from fieldmark.captions.claims.questions import COLOUR_WORDS, Probe
from fieldmark.captions.claims.scorer import Answer, caption_score, judge
from fieldmark.explain.describing import colour_question
from fieldmark.explain.mending import compose
from fieldmark.explain.paper_critic import Candidate
from fieldmark.photos.critic import fit_logistic
from fieldmark.text.attribute_phrases import Phrase, Phrases
from fieldmark.text.claims.parser import parse
from fieldmark.text.lexicon import Lexicon

THRESHOLD = 0.5  # `check`'s own default
PARTS_ASKED = 6  # for their colour: those of the likeliest claims
ODDS_LIMIT = 5.0
EDGE = 1e-6  # keeps a probability off 0 and 1

Fusion = tuple[float, float, float]  # the weights of a claim's logit and of the verifier's log-odds, and a bias
UNREVISED: Fusion = (1.0, 0.0, 0.0)


class PhraseVerifier:
    """Checks phrases against one photo, about which `answer` asks the verifier."""

    def __init__(self, checker: ClaimChecker, answer: Answer, lexicon: Lexicon) -> None:
        self.checker, self.answer, self.lexicon = checker, answer, lexicon

    def colour_odds(self, claims: Sequence[Phrase], probabilities: np.ndarray) -> np.ndarray:
        """For each claim, the log-odds that the verifier names its colour. NaN for those that it is not asked."""
        probes = {number: probe for number, phrase in enumerate(claims) if (probe := self._probe(phrase))}
        by_probability = sorted(probes, key=lambda number: -probabilities[number])
        questions = list(dict.fromkeys(probes[number].question for number in by_probability))[:PARTS_ASKED]
        asked = {number: probe for number, probe in probes.items() if probe.question in questions}
        answers, odds = self.answer(asked.values()), np.full(len(claims), np.nan, np.float32)
        odds[list(asked)] = [answers[probe] for probe in asked.values()]
        return odds.clip(-ODDS_LIMIT, ODDS_LIMIT)

    def sees(self, phrase: Phrase) -> bool:
        """Whether the verifier names the phrase's colour for that part, more likely than not."""
        probe = self._probe(phrase)
        return probe is not None and self.answer([probe])[probe] > 0

    def doubted(self, candidate: Candidate) -> Phrases:
        """No phrase if `check` passes the sentence. Otherwise those that fail alone, or else the weakest."""
        if not candidate.phrases or self._scores([candidate.text])[0] >= THRESHOLD:
            return ()
        alone = self._scores([compose((phrase,), self.lexicon.subject) for phrase in candidate.phrases])
        failing = tuple(phrase for phrase, score in zip(candidate.phrases, alone, strict=True) if score < THRESHOLD)
        return failing or (candidate.phrases[int(np.argmin(alone))],)

    def _scores(self, texts: Sequence[str]) -> list[float]:
        judged = judge(parse(texts, self.checker.tagger), self.answer, self.checker.weights)
        return [1.0 if score is None else score for score in map(caption_score, judged)]

    def _probe(self, phrase: Phrase) -> Probe | None:
        """None unless the phrase gives a part one colour, for which the verifier has a word."""
        names = self.lexicon.attribute_names
        agreeing = tuple(word for word in COLOUR_WORDS if (names.get(word),) == phrase.attributes)
        if not agreeing:
            return None
        noun = phrase.text.partition(" ")[2] if phrase.text.startswith(phrase.attributes) else phrase.part
        return Probe(colour_question(noun, self.lexicon.subject), agreeing)


def fuse(probabilities: np.ndarray, odds: np.ndarray, weights: Fusion) -> np.ndarray:
    """The claims' probabilities, revised where the verifier was asked."""
    revised = 1 / (1 + np.exp(-_features(probabilities, odds) @ np.array(weights)))
    return np.where(np.isnan(odds), probabilities, revised)


def fit_fusion(probabilities: np.ndarray, odds: np.ndarray, mentioned: np.ndarray) -> Fusion:
    """On dev photos. Each array is (photos, claims)."""
    asked = ~np.isnan(odds)
    if len(np.unique(mentioned[asked])) < 2:
        return UNREVISED
    features = torch.from_numpy(_features(probabilities[asked], odds[asked]))
    own, verifier, bias = fit_logistic(features, torch.from_numpy(mentioned[asked]).float()).tolist()
    return own, verifier, bias


def _features(probabilities: np.ndarray, odds: np.ndarray) -> np.ndarray:
    inside = probabilities.astype(np.float64).clip(EDGE, 1 - EDGE)
    return np.stack([np.log(inside / (1 - inside)), odds, np.ones_like(inside)], axis=-1)
