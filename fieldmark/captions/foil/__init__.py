"""The quick checker, which needs only the grounder, and the paper's FOIL tasks."""
