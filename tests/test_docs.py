"""The docs' commands and code, run as a reader would, with a tiny encoder in place of the real one."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from fieldmark.cli.main import build_parser
from fieldmark.config import compose

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    return [shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_targets_flags_and_keys_exist(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists()
    for program, *arguments in commands(page):
        if program == "make":
            assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
        elif program == "fieldmark":
            parsed = build_parser().parse_args(arguments)
            if hasattr(parsed, "experiment"):
                assert compose.compose(parsed.experiment, parsed.overrides)["stages"]


def test_the_readme_and_the_python_page_run(cli, encoder, monkeypatch, capsys):
    base = Path(shutil.copytree(compose.EXPERIMENTS, "experiments"), "qa/_base.yaml").resolve()
    base.write_text(base.read_text().replace("cross-encoder/ms-marco-MiniLM-L6-v2", str(encoder)))
    monkeypatch.setattr(compose, "EXPERIMENTS", base.parents[1])
    monkeypatch.setenv("WANDB_MODE", "disabled")
    Path("datamodules/qa").mkdir(parents=True)
    for name in ("datamodules/qa/sample.csv", "mine.csv"):
        shutil.copy(ROOT / "datamodules/qa/sample.csv", name)

    cli("run", "demo")
    shown = [arguments for program, *arguments in commands(ROOT / "README.md") if program == "fieldmark"]
    assert len(shown) >= 4
    assert all(cli(*arguments).out for arguments in shown)
    exec(blocks(ROOT / "docs/python.md", "python")[0], {})
    assert capsys.readouterr().out.startswith("Owls")
