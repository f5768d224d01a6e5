"""The LightningModules of the explanation experiments. Their arguments are in experiments/explain/_base.yaml."""
