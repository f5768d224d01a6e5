"""Fieldmark: models that show their evidence. The names here are the whole Python API; see docs/python.md."""

from datamodules.errors import InputError, PhotoError
from fieldmark.captions import check, check_file
from fieldmark.model import Model, QAModel, load
from fieldmark.photos import ground
from fieldmark.qa import audit

__all__ = ["InputError", "Model", "PhotoError", "QAModel", "audit", "check", "check_file", "ground", "load"]
