"""Errors, files, tables, photos, downloads and the feature store."""
