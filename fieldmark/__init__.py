"""Fieldmark: models that show their evidence. The names here are the whole Python API; see docs/python.md."""

from datamodules.io.errors import InputError, PhotoError
from fieldmark.api.captions import check, check_file
from fieldmark.api.model import Model, QAModel, load
from fieldmark.api.photos import ground
from fieldmark.api.qa import audit

__all__ = ["InputError", "Model", "PhotoError", "QAModel", "audit", "check", "check_file", "ground", "load"]
