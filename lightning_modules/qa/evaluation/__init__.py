"""Ways to measure a QA model."""
