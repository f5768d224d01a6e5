"""Install spaCy's English model, which no package index carries. Without it, only `tagger: lexicon` works."""

import shutil
import subprocess
import sys
import sysconfig
import tempfile
from importlib.util import find_spec
from pathlib import Path

MODEL = "en_core_web_sm"


def succeeds(*command: str) -> bool:
    try:
        return not subprocess.run(command, capture_output=True, timeout=180).returncode
    except (OSError, subprocess.TimeoutExpired):
        return False


def from_conda_forge() -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        options = ["--yes", "--no-deps", "--channel", "conda-forge", "--prefix", f"{scratch}/env"]
        if not succeeds("micromamba", "create", *options, f"spacy-model-{MODEL}=3.8"):
            return False
        info = next(Path(scratch).rglob(f"{MODEL}-*.dist-info"))
        for folder in (info, info.with_name(MODEL)):
            shutil.copytree(folder, Path(sysconfig.get_path("purelib"), folder.name), dirs_exist_ok=True)
        return True


if not (find_spec(MODEL) or succeeds(sys.executable, "-m", "spacy", "download", MODEL) or from_conda_forge()):
    print(f"warning: could not get spaCy's model. Try later: {sys.executable} -m spacy download {MODEL}")
