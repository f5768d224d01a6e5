import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

PROGRAMS = {"chromium": ("chromium", "chromium-browser", "google-chrome"), "firefox": ("firefox-esr", "firefox")}


@pytest.fixture(scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)])
def browser(request, tmp_path_factory):
    program = next(filter(None, map(shutil.which, PROGRAMS[request.param])), None)
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {request.param} on PATH")
    with sync_playwright() as playwright:
        if request.param == "firefox":  # this channel drives Mozilla's own build, over WebDriver BiDi
            downloads = tmp_path_factory.mktemp("downloads")
            firefox = playwright.firefox.launch(
                executable_path=program, channel="moz-firefox", downloads_path=downloads
            )
            firefox.downloads = downloads
            yield firefox
        else:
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
