"""Answer selection data: question and candidate pairs."""
