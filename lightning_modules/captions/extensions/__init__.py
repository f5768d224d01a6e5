"""Our additions to the paper's method."""
