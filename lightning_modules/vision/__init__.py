"""What the two models of photos share: the frozen encoders, the phrase critic and the pictures."""
