"""Batches to decisions: models, their metrics and their LightningModules."""
