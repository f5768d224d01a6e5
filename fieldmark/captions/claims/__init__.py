"""The default checker, which puts each claim to a vision-language model."""
