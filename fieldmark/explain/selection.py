"""Choosing one of a photo's candidate sentences: by eq. 2, by the paper's baselines, or by our claims and mending."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldmark.explain.analysis import PhotoAnalysis
from fieldmark.explain.mending import SentenceFilter, mend, rewrite
from fieldmark.explain.paper_critic import Candidate, best_sentence, fluent_enough
from fieldmark.explain.priors import ClaimProbabilities, ClaimScorer, ClassPrior
from fieldmark.explain.settings import ExplanationSettings, SelectionMethod
from fieldmark.explain.verification import UNREVISED, Fusion, fuse


@dataclass
class Selector:
    prior: ClassPrior
    form: SentenceFilter
    fluency: float  # T in eq. 2
    specificity: float  # how much it counts that a sentence points to its class
    fusion: Fusion = UNREVISED
    rewrites: bool = False  # whether mending uses `rewrite`, and not `mend`

    def __post_init__(self) -> None:
        self._class_rates: np.ndarray = self.prior().cpu().numpy()  # (classes, claims)
        self._log_likelihoods: np.ndarray = self.prior.log_likelihoods().cpu().numpy()

    @classmethod
    def from_settings(
        cls, prior: ClassPrior, settings: ExplanationSettings, fluency: float, specificity: float, fusion: Fusion
    ) -> Self:
        selector = settings.selector
        form = SentenceFilter(settings.lexicon, selector.min_colours, selector.keep_repeats, settings.needs_subject)
        return cls(prior, form, fluency, specificity, fusion, selector.rewrite)

    def choose(self, method: SelectionMethod, photo: PhotoAnalysis) -> Candidate:
        """The methods are described in docs/reference/explain.md."""
        if method == "critic":
            return best_sentence(self.form(photo.candidates), self.fluency)
        passing = self.passing(photo.candidates)
        if method == "fluent":
            return max(passing, key=lambda candidate: candidate.fluency)
        if method == "grounder":
            return max(passing, key=lambda candidate: candidate.grounder)
        score = self._claim_scorer(method, photo)
        best = max(passing, key=lambda candidate: score(candidate.phrases))
        if method in ("prior", "claims"):
            return best
        return rewrite(best, score, self.form) if self.rewrites else mend(best, score, self.form)

    def passing(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """The candidates that every method chooses among: well formed, and above the fluency threshold."""
        return fluent_enough(self.form(candidates), self.fluency)

    def probabilities(self, photo: PhotoAnalysis) -> ClaimProbabilities:
        """By all that is known of the photo, the verifier's answers included."""
        values = photo.claim_probabilities
        if photo.colour_odds is not None:
            values = fuse(values, photo.colour_odds, self.fusion)
        return ClaimProbabilities(self.prior, values, photo.refuted)

    def _claim_scorer(self, method: SelectionMethod, photo: PhotoAnalysis) -> ClaimScorer:
        label = photo.decision.label
        if method == "mended":
            probabilities = self.probabilities(photo)
            return ClaimScorer(probabilities, self._log_likelihoods, label, self.specificity, photo.importance)
        if method in ("prior", "prior_mended"):
            values = self._class_rates[label]
        elif method == "lookalikes_mended":
            values = photo.prior_probabilities
        else:
            values = photo.claim_probabilities
        specificity = 0 if method == "prior" else self.specificity
        return ClaimScorer(ClaimProbabilities(self.prior, values), self._log_likelihoods, label, specificity)
