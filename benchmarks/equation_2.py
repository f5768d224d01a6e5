"""Why equation 2 can lose to the fluency baseline on cub50: the critic as the paper trains it, and sentences' lengths.

Every rule chooses among the same sampled sentences, and is judged by the strict judge. The explainer is that of
cub/explain, and the classifier is its linear head.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import numpy as np
import torch
from fieldmark.datamodules.explain import CubDataModule

from benchmarks.explaining import without_verifier
from benchmarks.tables import measured, metric, print_table
from fieldmark.encoders.vision.scene_encoder import CachedEncoder, pin_vision
from fieldmark.explain.examples import Example
from fieldmark.explain.judge import Judge, is_right, judges_for
from fieldmark.explain.mending import SentenceFilter
from fieldmark.explain.paper_critic import Candidate, CandidateSampler, Locate, Locator, fluent_enough, score_candidates
from fieldmark.explain.paper_explainer import SentenceGenerator
from fieldmark.io.files import seed_from
from fieldmark.photos.classifiers import PhotoClassifier, photo_features
from fieldmark.photos.critic import CriticNetwork
from fieldmark.runs.config.compose import compose

CPU = torch.device("cpu")
CANDIDATES = 100
FLUENCY_WEIGHTS = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0)  # of S_f beside S_r; one is chosen on dev
RESAMPLES = 2000


class Setting(NamedTuple):
    temperature: float
    fluency: float
    min_colours: int
    keep_repeats: bool


SETTINGS = {  # each with the critics that choose in it
    "The paper's selection, T = -5": (Setting(1.0, -5, 0, True), ["as written"]),
    "The paper's selection, T = -11": (Setting(1.0, -11, 0, True), ["as written"]),
    "Our selection, T = -11": (Setting(0.8, -11, 2, False), ["as written", "ours"]),
}


class Sentence(NamedTuple):
    candidate: Candidate  # with this photo's scores
    blind: float  # S_r with the regions of a photo of another class
    verdicts: list[bool]

    @property
    def length(self) -> tuple[int, int]:
        """Its phrases, and the (colour, part) pairs that are judged."""
        return len(self.candidate.phrases), len(self.verdicts)


Pool = list[Sentence]  # those of one photo that pass the threshold, the most fluent first
Rule = Callable[[Pool], Pool]  # the sentences that it chooses among at random: usually one


def best_by(score: Callable[[Sentence], float]) -> Rule:
    return lambda pool: [max(pool, key=score)]


def as_long_as_the_baseline(rule: Rule) -> Rule:
    return lambda pool: rule([sentence for sentence in pool if sentence.length == pool[0].length])


def with_fluency(weight: float) -> Rule:
    return best_by(lambda sentence: sentence.candidate.critic + weight * sentence.candidate.fluency)


def any_of(pool: Pool) -> Pool:
    return pool


baseline = best_by(lambda sentence: sentence.candidate.fluency)
equation_2 = best_by(lambda sentence: sentence.candidate.critic)
blind_critic = best_by(lambda sentence: sentence.blind)


class Study:
    def __init__(self, run: Path) -> None:
        config = compose("cub/explain")
        self.data = CubDataModule(config["data"]["root"])
        self.encoder = CachedEncoder(pin_vision(config["model"]["vision"]), CPU)
        self.classifier = PhotoClassifier.load(run / "classifier/export/classifier", CPU)
        self.generator = SentenceGenerator.load(run / "explainer/export/explainer", CPU)

    def sample(self, examples: Sequence[Example], setting: Setting) -> list[list[Candidate]]:
        sampler = CandidateSampler(self.generator, self.data.chunker, setting.temperature, setting.fluency)
        form = SentenceFilter(self.data.lexicon, setting.min_colours, setting.keep_repeats)
        passing = []
        for example in examples:
            features = photo_features(self.encoder.scene(example.photo))
            label = self.classifier(features[None])[0].argmax()
            sampled = sampler(features, label, CANDIDATES, seed_from(example.photo.name))
            passing.append(fluent_enough(form(sampled), setting.fluency))
        return passing

    def score(
        self, examples: Sequence[Example], sampled: list[list[Candidate]], run: Path, locate: Locate
    ) -> list[Pool]:
        """`examples` are in the order of their classes, so the photo half the list away is of another."""
        critic = CriticNetwork.load(run / "critic/export/critic", CPU)
        locator = Locator(self.encoder, self.data.lexicon, locate)
        self.encoder.cache_phrases(locator.queries([each for own in sampled for one in own for each in one.phrases]))

        def scored(example: Example, candidates: list[Candidate]) -> list[Candidate]:
            return score_candidates(critic, locator, self.encoder.scene(example.photo), candidates)

        def pool(place: int, judge: Judge) -> Pool:
            own, other = (scored(examples[at], sampled[place]) for at in (place, place - len(examples) // 2))
            return [Sentence(a, b.critic, judge.strict(a.phrases)) for a, b in zip(own, other, strict=True)]

        return [pool(place, judge) for place, judge in enumerate(judges_for(examples, self.data.chunker))]


def correct(rule: Rule, pools: Sequence[Pool]) -> np.ndarray:
    """For each photo, whether its sentence is right."""
    return np.array([mean(is_right(sentence.verdicts) for sentence in rule(pool)) for pool in pools], float)


def row(name: str, rule: Rule, pools: Sequence[Pool]) -> list[str]:
    """The gain has its 95% interval, by a paired bootstrap over the photos."""
    counts = [[(sum(each.verdicts), *each.length) for each in rule(pool)] for pool in pools]
    right, phrases, pairs = np.mean([np.mean(own, axis=0) for own in counts], axis=0)
    own = correct(rule, pools)
    gains = own - correct(baseline, pools)
    low, high = np.percentile(np.random.default_rng(0).choice(gains, (RESAMPLES, len(gains))).mean(axis=1), [2.5, 97.5])
    gain = f"{gains.mean():+.3f} [{low:+.3f}, {high:+.3f}]" if gains.any() else ""
    return [name, f"{right / pairs:.3f}", f"{own.mean():.3f}", gain, f"{phrases:.2f}", f"{pairs:.2f}"]


def report(title: str, dev: Sequence[Pool], test: Sequence[Pool]) -> None:
    weight = max(FLUENCY_WEIGHTS, key=lambda weight: correct(with_fluency(weight), dev).mean())
    rules = {
        "Baseline: most fluent": baseline,
        "Equation 2": equation_2,
        "Equation 2, at the baseline's length": as_long_as_the_baseline(equation_2),
        f"S_r + {weight:g} S_f": with_fluency(weight),
        "Control: any passing sentence": any_of,
        "Control: equation 2 on another photo's regions": blind_critic,
        "Ceiling: the judge chooses": best_by(lambda sentence: is_right(sentence.verdicts)),
    }
    columns = ["", "strict CNP", "strict CS", "CS over the baseline", "phrases", "pairs"]
    print_table(title, columns, (row(name, rule, test) for name, rule in rules.items()))
    alone = mean(len(pool) == 1 for pool in test)
    print(f"\nSentences that pass: {mean(map(len, test)):.1f} a photo, and only one for {alone:.0%} of the photos.")


@torch.no_grad()
def compare(default: Path, as_written: Path) -> None:
    """The folders of a run of cub/explain, and of one of benchmarks/paper_critic.yaml."""
    study = Study(default)
    critics: dict[str, tuple[Path, Locate]] = {"as written": (as_written, "phrase"), "ours": (default, "part")}
    for name, (setting, judged) in SETTINGS.items():
        splits = [(examples, study.sample(examples, setting)) for examples in (study.data.dev, study.data.test)]
        for critic in judged:
            dev, test = (study.score(*split, *critics[critic]) for split in splits)
            report(f"{name}; the critic: {critic}", dev, test)


def main() -> None:
    (as_written,) = measured("benchmarks/paper_critic.yaml", seeds=[0])
    caught = [metric(as_written, f"dev/flips_caught{by}") for by in ("", "_by_grounder")]
    print_table("Dev's flipped captions that rank below the true one", ["The critic", "The grounder alone"], [caught])
    compare(without_verifier().runs[0].path, as_written.runs[0].path)
