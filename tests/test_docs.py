"""The docs' commands and code, run as a reader would, with tiny models in place of the real ones."""

import csv
import importlib
import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import torch

import fieldmark
from fieldmark.check_device.tiny_models import save_verifier
from fieldmark.cli.main import build_parser
from fieldmark.lightning_modules import qa
from fieldmark.runs.config import compose
from tests.standins import draw_flowers, qa_rows, write_csv

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    return [shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines()]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: str(page.relative_to(ROOT)))
def test_links_targets_flags_and_keys_exist(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    for program, *arguments in commands(page):
        if program == "make":
            assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
        elif program == "fieldmark":
            parsed = build_parser().parse_args(arguments)
            if not getattr(parsed, "experiment", ".yaml").endswith(".yaml"):
                assert compose.compose(parsed.experiment, parsed.overrides)["stages"]


@pytest.fixture
def project(encoder, eyes, monkeypatch):
    """A reader's folder, with the files that the docs name. Every default model is a tiny one."""
    tiny = dict(override.split("=") for override in eyes)
    blip = save_verifier(Path("blip").resolve())
    for path in Path(shutil.copytree(compose.EXPERIMENTS, "experiments")).rglob("*.yaml"):
        text = path.read_text().replace("cross-encoder/ms-marco-MiniLM-L6-v2", str(encoder))
        text = text.replace("sentence-transformers/all-MiniLM-L6-v2", str(encoder))
        text = text.replace("Salesforce/blip-vqa-base", str(blip))
        text = text.replace("verifier: auto", f"verifier: {blip}")
        text = text.replace("google/owlvit-base-patch32", tiny["vision.grounder"])
        path.write_text(text.replace("facebook/dinov2-small", tiny["vision.backbone"]))
    for module in ("fieldmark.runs.config.compose", "fieldmark.io.defaults"):
        monkeypatch.setattr(f"{module}.EXPERIMENTS", Path("experiments").resolve())
    monkeypatch.setitem(qa.DEFAULTS["encoder"], "name", str(encoder))
    monkeypatch.setenv("WANDB_MODE", "disabled")
    monkeypatch.setenv("FIELDMARK_CACHE", "cache")
    monkeypatch.syspath_prepend(Path.cwd())
    shutil.copytree(ROOT / "fieldmark/samples", "fieldmark/samples")
    shutil.copy(ROOT / "fieldmark/samples/qa.csv", "mine.csv")
    shutil.copy(ROOT / "fieldmark/samples/faq.csv", "faq.csv")
    write_csv(Path("more.csv"), qa_rows(2))
    write_csv(Path("new.csv"), [["Is there a zoo?", "No."]], ("question", "answer"))
    write_csv(Path("reviews.csv"), [row[1:] for row in qa_rows()], ("text", "label"))
    for name in ("old.txt", "questions.txt"):
        Path(name).write_text("Do you take in sick birds?\n")


def follow(page, cli, skipping="^$"):
    """Run a page's blocks in order, and return their variables. One that begins with a file's name is saved as that."""
    variables = {}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
        if name := re.match(r"# (\w+\.\w+)\n", block):
            Path(name[1]).write_text(block)
            importlib.invalidate_caches()
        elif language == "python":
            exec(block, variables)
        elif not re.search(skipping, block.strip()):
            assert all(cli(*shlex.split(line, comments=True)[1:]).out for line in block.splitlines())
    return variables


@pytest.mark.slow
def test_the_demo_the_readme_and_the_python_page_run(cli, project, spacy_model, capsys):
    shutil.copy(draw_flowers(Path(), each=4), "captions.csv")
    for photo, name, caption in list(csv.reader(Path("captions.csv").read_text().splitlines()))[1:]:
        Path("flowers", name).mkdir(parents=True, exist_ok=True)
        Path(shutil.copy(photo, Path("flowers", name))).with_suffix(".txt").write_text(caption)
    shutil.copy("Poppy 0.png", "photo.jpg")

    demo = re.findall(r"/fieldmark (.*)", (ROOT / "Makefile").read_text().replace("\\\n", "").split("\nrun:")[0])
    shown = [arguments for program, *arguments in commands(ROOT / "README.md") if program == "fieldmark"]
    shown = [arguments for arguments in shown if arguments[0] != "serve"]  # it never returns; tests/serve runs it
    assert (len(demo), len(shown) >= 8) == (4, True)
    assert all(cli(*arguments).out for arguments in [shlex.split(line.replace("$(ARGS)", "")) for line in demo] + shown)
    follow(ROOT / "docs/reference/python.md", cli)
    assert capsys.readouterr().out.startswith("Owls")


@pytest.mark.slow
def test_the_text_tasks_pages_run(cli, project):
    follow(ROOT / "docs/qa.md", cli, skipping="wikiqa_best")
    Path("review.xlsx").unlink()
    follow(ROOT / "docs/faq.md", cli, skipping="multilingual|min-precision")  # the tiny encoder has no such precision
    follow(ROOT / "docs/lessons.md", cli)
    questions = [row.question for row in fieldmark.load("runs/again").predictor.rows]
    assert "Can I bring a pet bird?" in questions
    assert "Do you take in sick birds?" not in questions


@pytest.mark.slow
def test_every_way_of_extending_runs(cli, project, metrics):
    variables = follow(ROOT / "docs/extending.md", cli)
    assert variables["batches"][0][0].keys() == cli("rank", "saved", "mine.csv", "--json").records[0].keys()
    assert metrics("runs/words")["test/accuracy"] > 0.95
    assert "injured_bird" in cli("ask", "runs/hashing", "you take in sick birds?", "--trust", "--evidence", 1).out
    assert any(key.startswith("Timer") for key in torch.load("runs/watched/qa/checkpoints/last.ckpt")["callbacks"])

    def losses(run):
        epochs = (epoch for path in Path(run).glob("*/history.json") for epoch in json.loads(path.read_text()))
        return [epoch["train/loss"] for epoch in epochs]

    cli("run", "qa/faq", "data.train=faq.csv", "--out", "runs/faq")
    assert all(losses(f"runs/{own}")[0] != losses("runs/watched")[0] for own in ("layers", "squashed", "smoothed"))
    assert losses("runs/contrastive")[0] != losses("runs/faq")[0]

    Path("heads.py").unlink()
    sys.modules.pop("heads")
    cli("teach", "runs/squashed", "more.csv")
    cli("export", "runs/layers", "--out", "export")
    assert "--trust" in cli("ask", "runs/hashing", "Can I bring my dog?", fails=True).err
