import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@pytest.fixture
def visit(browser):
    """Open a page in a new tab. It must ask for nothing else, and raise no error."""
    context, problems = browser.new_context(offline=True), []

    def new_tab():
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on(
            "request",
            lambda r: r.url.startswith(("data:", "blob:")) or r.is_navigation_request() or problems.append(r),
        )
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "beforeunload" else problems.append(dialog))
        return page

    def call(path):
        page = new_tab()
        page.goto(Path(path).resolve().as_uri())
        return page

    yield call
    context.close()
    assert problems == []
