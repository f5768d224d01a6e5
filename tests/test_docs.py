"""The docs' commands and code, run as a reader would, with tiny models in place of the real ones."""

import csv
import re
import shlex
import shutil
from pathlib import Path

import pytest

from fieldmark.check_device.tiny_models import save_verifier
from fieldmark.cli.main import build_parser
from fieldmark.runs.config import compose
from tests.standins import draw_flowers, qa_rows, write_csv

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
            if not getattr(parsed, "experiment", ".yaml").endswith(".yaml"):
                assert compose.compose(parsed.experiment, parsed.overrides)["stages"]


@pytest.mark.slow
def test_the_demo_the_readme_and_the_python_page_run(cli, encoder, eyes, spacy_model, monkeypatch, capsys):
    tiny = dict(override.split("=") for override in eyes)
    blip = save_verifier(Path("blip").resolve())
    for path in Path(shutil.copytree(compose.EXPERIMENTS, "experiments")).rglob("*.yaml"):
        text = path.read_text().replace("cross-encoder/ms-marco-MiniLM-L6-v2", str(encoder))
        text = text.replace("sentence-transformers/all-MiniLM-L6-v2", str(encoder))
        text = text.replace("Salesforce/blip-vqa-base", str(blip))
        text = text.replace("verifier: auto", f"verifier: {blip}")
        text = text.replace("google/owlvit-base-patch32", tiny["vision.grounder"])
        path.write_text(text.replace("facebook/dinov2-small", tiny["vision.backbone"]))
    monkeypatch.setattr(compose, "EXPERIMENTS", Path("experiments").resolve())
    monkeypatch.setenv("WANDB_MODE", "disabled")
    monkeypatch.setenv("FIELDMARK_CACHE", "cache")
    shutil.copytree(ROOT / "fieldmark/samples", "fieldmark/samples")
    shutil.copy(ROOT / "fieldmark/samples/qa.csv", "mine.csv")
    write_csv(Path("more.csv"), qa_rows(2))
    shutil.copy(ROOT / "fieldmark/samples/faq.csv", "faq.csv")
    shutil.copy(draw_flowers(Path(), each=4), "captions.csv")
    for photo, name, caption in list(csv.reader(Path("captions.csv").read_text().splitlines()))[1:]:
        Path("flowers", name).mkdir(parents=True, exist_ok=True)
        Path(shutil.copy(photo, Path("flowers", name))).with_suffix(".txt").write_text(caption)
    shutil.copy("Poppy 0.png", "photo.jpg")

    demo = re.findall(r"/fieldmark (.*)", (ROOT / "Makefile").read_text().replace("\\\n", "").split("\nrun:")[0])
    shown = [arguments for program, *arguments in commands(ROOT / "README.md") if program == "fieldmark"]
    assert (len(demo), len(shown) >= 8) == (4, True)
    assert all(cli(*arguments).out for arguments in [shlex.split(line.replace("$(ARGS)", "")) for line in demo] + shown)
    exec(blocks(ROOT / "docs/python.md", "python")[0], {})
    assert capsys.readouterr().out.startswith("Owls")
    own_trainer = blocks(ROOT / "docs/python.md", "python")[1]
    exec(own_trainer.replace("MemoryQA(", f"MemoryQA({{'name': '{encoder}'}}, "), {})
    assert "test/map" in capsys.readouterr().out
