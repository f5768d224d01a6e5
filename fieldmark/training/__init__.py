"""Running an experiment: the runner, the one Trainer, and W&B."""
