"""The Python API. torch is imported on first use, and Lightning never."""
