"""What the commands import. Heavy libraries take seconds to start, and a server has no use for a Trainer."""

import subprocess
import sys
from pathlib import Path

import pytest

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"


def imported(code):
    line = [sys.executable, "-B", "-c", f"import sys; {code}; print(*sys.modules)"]
    return set(subprocess.run(line, cwd=FORMAT_1, capture_output=True, text=True, check=True).stdout.split())


def test_the_package_and_the_command_start_light():
    modules = imported("import fieldmark.cli.main; fieldmark.cli.main.build_parser()")
    assert modules.isdisjoint({"torch", "PIL", "matplotlib", "jinja2"})


@pytest.mark.slow
def test_tracing_needs_none_of_the_training_libraries():
    assert imported("import fieldmark.qa.tracing").isdisjoint({"lightning", "torchmetrics", "transformers"})


@pytest.mark.slow
def test_explaining_and_checking_need_no_lightning():
    modules = imported(
        "import fieldmark; fieldmark.load('explain-run').explain('bird.png');"
        "fieldmark.check('dog.jpg', 'A dog.', run='captions-run'); import fieldmark.captions.claims.checker"
    )
    assert "torch" in modules and "lightning" not in modules
