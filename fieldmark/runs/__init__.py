"""Experiments: configs, the runner, run folders, migration, sweeps and W&B."""
