"""The paper's head. Its memory, equations 1 to 5, is in `evidence/memory.py`."""
