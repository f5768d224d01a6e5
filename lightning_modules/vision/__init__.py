"""What the two models of photos share: their LightningModules' base, the phrase critic's network, and a metric."""
