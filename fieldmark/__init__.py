"""Fieldmark: models that show their evidence. The names here are the whole Python API; see docs/python.md."""

from fieldmark.api.captions import apply_decisions, check, check_file
from fieldmark.api.exporting import export
from fieldmark.api.model import QAModel, load
from fieldmark.api.qa import audit, audit_vectors, write_corrected
from fieldmark.api.ratings import count_box_votes, count_votes, write_rating_sheet
from fieldmark.io.errors import InputError, PhotoError
from fieldmark.io.saved import Model
from fieldmark.photos.grounding import ground

__all__ = [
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
    "write_corrected",
    "write_rating_sheet",
]
