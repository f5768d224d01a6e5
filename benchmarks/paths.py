"""What the fast paths cost in accuracy, and whether a score hangs on its batch. Slow on a CPU without bf16."""

import random
from statistics import mean

import torch
from fieldmark.datamodules.explain import CubDataModule
from fieldmark.datamodules.foil import FoilDataModule
from torch import nn

import fieldmark
from benchmarks.explaining import without_verifier
from benchmarks.speed.rank import map_of, split_of
from benchmarks.tables import measured, print_table, spread
from fieldmark.captions.foil.checker import QuickChecker
from fieldmark.encoders.frozen_pairs import frozen_encoder
from fieldmark.encoders.pair_encoder import PairEncoder
from fieldmark.encoders.pair_features import EncodePairs, PairArrays
from fieldmark.explain.judge import is_right, judges_for
from fieldmark.explain.predictor import ExplanationPredictor
from fieldmark.io.photos import read_photo
from fieldmark.qa.predictor import QAPredictor
from fieldmark.qa.scorers import Decisions
from fieldmark.runs.config.plan import plan
from fieldmark.runs.folder import RunFolder
from fieldmark.runs.model_folder import saved_model

CPU = torch.device("cpu")
ALONE = 48  # rows that are also scored one at a time
PHOTOS = 40


@torch.no_grad()
def ranking(runs: list[RunFolder]) -> None:
    models, pairs = [fieldmark.load(run.path).predictor for run in runs], split_of(runs[0], "test")
    settings, few = models[0].settings["encoder"], random.Random(0).sample(pairs, ALONE)

    def decide(model: QAPredictor, encoded: PairArrays) -> Decisions:
        return model.decide(model.scorer.embed(encoded))

    def by_batch(encode: EncodePairs) -> str:
        alone, together = PairArrays.cat([encode([pair]) for pair in few]), encode(few)
        return f"{abs(decide(models[0], alone).score - decide(models[0], together).score).max():.0e}"

    rows, exact = [], []
    for precision in ("float32", "bfloat16", "int8"):
        encoder = frozen_encoder(settings | {"precision": precision}, CPU)
        encoded = encoder(pairs)
        maps = [map_of(decide(model, encoded).logit, pairs) for model in models]
        exact = exact or maps
        gaps = ", ".join(f"{ours - theirs:+.4f}" for ours, theirs in zip(maps, exact, strict=True))
        rows.append([precision, spread(maps, 4), gaps, f"{map_of(encoded.logit, pairs):.4f}", by_batch(encoder)])
    control = PairEncoder.frozen(settings | {"precision": "float32"}, CPU)
    torch.ao.quantization.quantize_dynamic(control.model.base_model.encoder, {nn.Linear}, inplace=True)
    rows.append(["Control: torch's dynamic int8", "", "", "", by_batch(control.arrays)])
    columns = ["Used in", "MAP", "Change, by seed", "Zero-shot MAP", "Largest change of a score by its batch"]
    print_table("`qa/wikiqa_quick`, trained in float32", columns, rows)


@torch.no_grad()
def checking(run: RunFolder, precision: str) -> list[tuple[bool, bool]]:
    """Each caption's verdict, and whether that is right."""
    checker, found = QuickChecker.load(saved_model(run.path), CPU, precision), []
    for item in FoilDataModule(**plan(run.config)[1].data).test[:PHOTOS]:
        for pair in (pair for pair in item.pairs if pair.part == "foil"):
            true, foil = (record["ok"] is not False for record in checker.check(item.photo, [pair.true, pair.foil]))
            found += [(true, true), (foil, not foil)]
    return found


@torch.no_grad()
def explaining(run: RunFolder, precision: str) -> list[tuple[str, bool]]:
    """Each photo's class, and whether its sentence is right by the strict judge."""
    model = ExplanationPredictor.load(saved_model(run.path), CPU, precision)
    examples = random.Random(0).sample(CubDataModule(**plan(run.config)[-1].data).test, PHOTOS)
    found = []
    for example, judge in zip(examples, judges_for(examples, model.analyser.chunker), strict=True):
        image = read_photo(example.photo).image
        seen = model.analyser.observe(model.encoder.encode([image])[0], image.copy, quick=True)
        chosen = model.choose(seen, model.analyse(seen))
        found.append((seen.decision.name, is_right(judge.strict(chosen.phrases))))
    return found


def main() -> None:
    ranking(measured("qa/wikiqa_quick", "head=paper", "encoder.precision=float32", name="float32")[0].runs)
    rows = []
    for name, group, work in (
        ("`foil/critic`, accuracy", measured("foil/critic")[0], checking),
        ("`cub/explain`, strict CS", without_verifier(), explaining),
    ):
        both = work(group.runs[0], "float32"), work(group.runs[0], "bfloat16")
        same = mean(exact[0] == fast[0] for exact, fast in zip(*both, strict=True))
        scores = (f"{mean(right for _, right in own):.3f}" for own in both)
        rows.append([name, *scores, f"{same:.3f}"])
    print_table(f"{PHOTOS} test photos, seed 0", ["", "float32", "bfloat16", "Same verdict or class"], rows)
