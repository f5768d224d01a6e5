import pytest


@pytest.fixture
def vision(eyes):
    """The tiny encoders, as a module's argument."""
    overrides = dict(text.split("=") for text in eyes)
    return {name: overrides[f"vision.{name}"] for name in ("grounder", "backbone")}
