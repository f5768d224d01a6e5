"""The package in a user's project."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
IN_A_USERS_PROJECT = """
import datamodules, lightning_modules
from fieldmark.datamodules import QADataModule
from fieldmark.lightning_modules import MemoryQA

print(datamodules.OWNER, lightning_modules.OWNER, QADataModule.__module__, MemoryQA.__module__)
"""

pytestmark = pytest.mark.slow


def python(*arguments, path=""):
    environment = os.environ | {"PYTHONPATH": path}
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Unpacked."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "site")
    return folder / "site"


def test_the_wheel_installs_one_package_with_its_experiments_and_data(wheel):
    assert {path.name for path in wheel.iterdir() if path.suffix != ".dist-info"} == {"fieldmark"}
    for folder in ("fieldmark", "experiments", "lightning_modules", "datamodules"):
        home = ROOT / folder if folder == "fieldmark" else ROOT
        data = [path for path in (ROOT / folder).rglob("*.*") if path.suffix not in (".py", ".pyc")]
        assert [path for path in data if not (wheel / "fieldmark" / path.relative_to(home)).exists()] == []
    assert str(wheel / "fieldmark/samples/qa.csv") in python("-m", "fieldmark", "show", "demo", path=str(wheel))


@pytest.mark.parametrize("install", ["wheel", "editable"])
def test_a_users_folders_may_have_our_folders_names(request, install):
    for name in ("datamodules", "lightning_modules"):
        Path(name).mkdir()
        Path(name, "__init__.py").write_text("OWNER = 'theirs'")
    path = str(request.getfixturevalue("wheel")) if install == "wheel" else ""
    printed = python("-c", IN_A_USERS_PROJECT, path=path)
    assert printed == "theirs theirs fieldmark.datamodules.qa fieldmark.lightning_modules.qa\n"


def test_no_class_has_a_second_name():
    assert "No module named" in python("-c", "import lightning_modules")
    assert "Import them from there" in python("-c", "import lightning_modules", path=str(ROOT))
