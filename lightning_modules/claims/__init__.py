"""The default caption checker, our extension: verifiers judge each claim, and a few weights combine them."""
