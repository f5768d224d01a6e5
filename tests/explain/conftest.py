import pytest

from tests.standins import draw_flowers


@pytest.fixture
def vision(eyes):
    """The tiny encoders, as a module's argument."""
    overrides = dict(text.split("=") for text in eyes)
    return {name: overrides[f"vision.{name}"] for name in ("grounder", "backbone")}


@pytest.fixture(scope="session")
def flowers(tmp_path_factory):
    root = draw_flowers(tmp_path_factory.mktemp("data") / "flowers", each=12).parent
    for photo in sorted(root.glob("*.png")):
        (root / photo.stem.split()[0]).mkdir(exist_ok=True)
        photo.rename(root / photo.stem.split()[0] / photo.name)
    return root
