"""Fieldmark: models that show their evidence. The names here are the whole Python API; see docs/reference/python.md."""

from fieldmark.api.audit import audit, write_corrected
from fieldmark.api.captions import apply_decisions, check, check_file
from fieldmark.api.exporting import export
from fieldmark.api.loading import load, load_table
from fieldmark.api.ratings import count_box_votes, count_votes, write_rating_sheet
from fieldmark.captions.checking import CaptionModel
from fieldmark.evidence.audit import audit_vectors
from fieldmark.explain.model import ExplanationModel
from fieldmark.faq.model import FAQModel
from fieldmark.io.errors import InputError, PhotoError
from fieldmark.io.saved import Model
from fieldmark.photos.grounding import ground
from fieldmark.qa.model import QAModel

__all__ = [
    "CaptionModel",
    "ExplanationModel",
    "FAQModel",
    "InputError",
    "Model",
    "PhotoError",
    "QAModel",
    "apply_decisions",
    "audit",
    "audit_vectors",
    "check",
    "check_file",
    "count_box_votes",
    "count_votes",
    "export",
    "ground",
    "load",
    "load_table",
    "write_corrected",
    "write_rating_sheet",
]
