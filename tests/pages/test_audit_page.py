import shlex
import shutil
from pathlib import Path

from tests.pages.downloads import download
from tests.photo_folders import draw_class_folders
from tests.standins import save_backbone

MARKUP = "<img src=x onerror=alert(1)>' {{ 7*7 }}"


def test_the_page_shows_suspects_copies_and_damaged_files_and_names_stay_text(cli, visit):
    folder = draw_class_folders(Path("photos"))
    (folder / "red/0.png").rename(folder / "blue/stray.png")
    shutil.copy(folder / "green/0.png", folder / "green/twin.png")
    (folder / "green/damaged.png").write_text("no")
    (folder / "red").rename(folder / MARKUP)
    cli("audit", folder, "--encoder", save_backbone(Path("backbone")), "--out", "page.html")
    page = visit("page.html")
    first = page.locator("article").first
    assert first.locator("h3").text_content() == f"blue, but looks like {MARKUP}"
    assert first.locator("img").evaluate("async image => (await image.decode(), image.naturalWidth)") == 96
    assert first.locator(".small.other").count() == 5
    for tag, text in {"duplicates": "twin.png", "unreadable": "damaged.png"}.items():
        page.select_option("[name=tag]", tag)
        (shown,) = page.locator("article:visible").all_text_contents()
        assert text in shown
    page.select_option("[name=tag]", "")
    page.select_option("[name=class]", MARKUP)
    page.fill("[name=search]", "STRAY")
    assert page.locator("article:visible").count() == 1


def test_choices_on_the_page_outlast_a_reload_and_its_command_applies_them(cli, visit):
    folder = draw_class_folders(Path("my photos"))
    (folder / "red/0.png").rename(folder / 'blue/=stray, "1".png')
    for name in ("0 (copy).png", "0 (copy 2).png"):
        shutil.copy(folder / "green/0.png", folder / "green" / name)
    cli("audit", folder, "--encoder", save_backbone(Path("backbone")), "--out", "page.html")
    page = visit("page.html")
    copies = page.locator(".copies select")
    assert [menu.input_value() for menu in copies.all()] == ["keep", "leave out", "leave out"]
    page.locator("article select").first.select_option(label="Move to red")
    copies.nth(1).select_option(label="Keep in green")
    page.reload()
    assert page.inner_text("#progress") == "1 to move, 1 to leave out, not saved"
    download(page, lambda: page.click("#save"))

    cli(*shlex.split(page.inner_text("code"))[1:])
    before, after = (
        {path.relative_to(top).as_posix() for path in top.glob("*/*")} for top in (folder, Path("my photos-corrected"))
    )
    assert (before - after, after - before) == ({'blue/=stray, "1".png', "green/0 (copy).png"}, {'red/=stray, "1".png'})
