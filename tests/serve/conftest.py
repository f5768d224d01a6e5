import shutil
from pathlib import Path

import pytest


@pytest.fixture
def faq(faq_export):
    """A copy, to teach."""
    return Path(shutil.copytree(faq_export, "faq"))
