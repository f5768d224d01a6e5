"""English: grammar, word lists, and the three parsers."""
