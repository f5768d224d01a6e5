"""Reports, in a real browser."""

import json
import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from fieldmark.runs.folder import RunFolder
from tests.standins import qa_rows, write_csv

MARKUP = "<img src=x onerror=alert(1)><script>document.title='run'</script> {{ 7*7 }} 日本語 עברית $x^$"


@pytest.fixture
def page():
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not browser:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=browser).new_context(offline=True).new_page()


def visit(page, path):
    """Open the page alone in a folder, check that it asks for nothing else, and return its text."""
    alone, requests = Path(shutil.copy(path, "alone.html")).resolve(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(alone.as_uri())
    page.eval_on_selector_all("details", "all => all.forEach(one => one.open = true)")
    assert [url for url in requests if not url.startswith("data:")] == [alone.as_uri()]
    assert page.locator("script").count() == 0
    assert set(page.eval_on_selector_all("img", "all => all.map(one => one.naturalWidth > 0)")) == {True}
    return page.inner_text("body")


def test_pages_show_their_sections_and_keep_text_as_text(cli, tiny, trained, page, metrics):
    rows = [[f"{question} {MARKUP}", f"{answer} {MARKUP}", label] for question, answer, label in qa_rows(noise=0.2)]
    cli("run", *tiny, f"data.train={write_csv(Path('<b>$_$.csv'), rows)}", "--out", "run")
    text = visit(page, "run/report.html")
    assert {"Memory", "Typical rows", "Errors, traced", "Training curves"} < set(page.locator("h2").all_inner_texts())
    assert f"This model\t{metrics('run')['test/map']:.3f}" in text
    assert MARKUP in page.locator("section", has_text="decided wrongly").locator("article").first.inner_text()

    cli("compare", trained, "run", "--out", "both")
    assert "<b>$_$.csv" in visit(page, "both/report.html")


def test_galleries_put_boxes_on_their_photos(cli, explained, checked, page):
    for run, title in ((explained, "Boxes against keypoints"), (checked, "Swap words held out of training")):
        assert title in visit(page, run / "report.html")
        sections = json.loads((RunFolder(run).main / "sections.json").read_text())
        gallery = next(section for section in sections if section["kind"] == "Gallery")
        shown, panel = page.locator("section", has_text=gallery["title"]), gallery["rows"][0][0]
        photo, box = (shown.locator(selector).first.bounding_box() for selector in (".photo img", ".photo i"))
        left, top = (box["x"] - photo["x"]) / photo["width"], (box["y"] - photo["y"]) / photo["height"]
        assert [left, top] == pytest.approx(panel["marks"][0]["box"][:2], abs=0.01)
    cli("compare", explained, checked, "--out", "both")
    assert "test/strict_cs" in visit(page, "both/report.html")
