"""Captions with their photos, in every layout."""
