"""The classes that a config can name."""

import importlib
import pkgutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from datamodules.io.errors import InputError, first_line, suggest
from lightning_modules.sections import Section

BUILT_IN = {
    "qa.pairs": "datamodules.qa.datamodule.QADataModule",
    "qa.stream": "datamodules.qa.stream.StreamedQADataModule",
    "qa.tuning": "lightning_modules.qa.tuning.TuneEncoder",
    "qa.features": "lightning_modules.qa.features.FillCache",
    "qa.ranker": "lightning_modules.qa.module.MemoryQA",
    "qa.tracing": "lightning_modules.qa.evaluation.tracing_study.TracingStudy",
    "faq.rows": "datamodules.faq.datamodule.FAQDataModule",
    "faq.vote": "lightning_modules.faq.module.MemoryFAQ",
    "vision.features": "lightning_modules.vision.stage.FillScenes",
    "explain.cub": "datamodules.explain.datamodule.CubDataModule",
    "explain.drawn": "datamodules.explain.datamodule.DrawnBirdsDataModule",
    "explain.table": "datamodules.explain.datamodule.ExplainDataModule",
    "explain.describe": "lightning_modules.explain.stages.describe.Describe",
    "explain.classifier": "lightning_modules.explain.stages.classifier.FitClassifier",
    "explain.reward": "lightning_modules.explain.stages.reward.TrainReward",
    "explain.explainer": "lightning_modules.explain.module.Explainer",
    "explain.critic": "lightning_modules.explain.stages.critic.TrainCritic",
    "explain.select": "lightning_modules.explain.stages.select.Select",
    "captions.foil": "datamodules.captions.datamodule.FoilDataModule",
    "captions.critic": "lightning_modules.captions.module.PhraseCritic",
    "claims.pairs": "datamodules.claims.datamodule.ClaimPairsDataModule",
    "claims.weights": "lightning_modules.claims.module.FitClaimWeights",
}
# For a module's class, the function that makes its report's sections from the finished module.
REPORTS = {
    BUILT_IN["qa.ranker"]: "fieldmark.report.models.qa.sections",
    BUILT_IN["qa.tracing"]: "fieldmark.report.models.tracing.sections",
    BUILT_IN["faq.vote"]: "fieldmark.report.models.faq.sections",
    BUILT_IN["explain.select"]: "fieldmark.report.models.explain.sections",
    BUILT_IN["captions.critic"]: "fieldmark.report.models.captions.sections",
}


def find_report(module: object) -> Callable[[Any], Sequence[Section]] | None:
    for kind in type(module).__mro__:
        if name := REPORTS.get(f"{kind.__module__}.{kind.__name__}"):
            return pkgutil.resolve_name(name)
    return None


def find_class(name: str, base: type, key: str, *, trusted: bool) -> type:
    """A built-in by its short name or, in a `trusted` config, any class by its dotted path."""
    if name not in BUILT_IN:
        if not trusted:
            raise InputError(f"This run names the class {name}, which is not Fieldmark's. Pass --trust to import it.")
        if str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))
    module, _, attribute = BUILT_IN.get(name, name).rpartition(".")
    try:
        found = getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{key}: cannot import '{name}' ({first_line(error)}). {suggest(name, BUILT_IN)}") from None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{key}: '{name}' is not a {base.__name__}.")
    return found
