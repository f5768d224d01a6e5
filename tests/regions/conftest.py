import shutil
from pathlib import Path

import pytest


@pytest.fixture
def run(plates_run):
    """A copy, to teach."""
    return Path(shutil.copytree(plates_run, "run"))
