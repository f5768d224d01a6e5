"""English: the tagger, inflection and the lexicons."""
