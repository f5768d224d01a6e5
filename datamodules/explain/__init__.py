"""Photos of classes with captions, and the phrases in those captions."""
