"""What we add to the paper's method. docs/explain.md gives the reason for each."""
