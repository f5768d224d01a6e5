"""The LightningModules of the QA experiments."""
