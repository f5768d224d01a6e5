from pathlib import Path


def download(page, action, name=None):
    """Where the file is that `action` downloads: in the working folder, under `name` or its own."""
    browser = page.context.browser
    if browser.browser_type.name == "chromium":
        with page.expect_download() as started:
            action()
        started.value.save_as(saved := Path(name or started.value.suggested_filename))
        return saved
    action()  # Firefox reports no download of a blob, and so its folder is watched
    for _ in range(300):
        found = list(browser.downloads.iterdir())
        if len(found) == 1 and found[0].suffix != ".part" and found[0].stat().st_size:
            return found[0].replace(name or found[0].name)
        page.wait_for_timeout(100)
    raise AssertionError("nothing was downloaded")
