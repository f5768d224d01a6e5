"""The LightningModules of the explanation experiments, besides `Explainer`."""
