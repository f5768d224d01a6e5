"""Frozen models that answer questions about a photo."""
