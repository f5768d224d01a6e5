"""What the paper does not have: the vote, teaching, our tracers, the audit and search."""
