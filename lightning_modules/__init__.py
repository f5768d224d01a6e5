"""The LightningModules. This folder is installed as `fieldmark.lightning_modules`."""

if __name__ != "fieldmark.lightning_modules":  # or each class would exist twice, under two names
    raise ImportError("Fieldmark's LightningModules are in `fieldmark.lightning_modules`. Import them from there.")

from fieldmark.qa.head import Head
from fieldmark.qa.paper_head import PaperHead
from fieldmark.qa.vote_head import VoteHead

from .caption_critic import PhraseCritic
from .claim_weights import FitClaimWeights
from .explain_critic import TrainCritic
from .explain_describe import Describe
from .explain_select import Select
from .explain_stage import FitClassifier, TrainReward
from .explainer import Explainer
from .faq import MemoryFAQ
from .photo_stage import FillScenes
from .qa import MemoryQA
from .qa_stages import FillCache, TracingStudy, TuneEncoder
from .regions import MemoryRegions
from .stage import StageModule

__all__ = [
    "Describe",
    "Explainer",
    "FillCache",
    "FillScenes",
    "FitClaimWeights",
    "FitClassifier",
    "Head",
    "MemoryFAQ",
    "MemoryQA",
    "MemoryRegions",
    "PaperHead",
    "PhraseCritic",
    "Select",
    "StageModule",
    "TracingStudy",
    "TrainCritic",
    "TrainReward",
    "TuneEncoder",
    "VoteHead",
]
