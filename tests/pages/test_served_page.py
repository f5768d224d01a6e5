"""Each job of the server's page, in a real browser against the real server."""

import base64
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

import fieldmark
from tests.photo_folders import draw_plate
from tests.standins import FAQ_HEADER, RIGHT, WRONG, files_with, intent_rows, write_csv

MARKUP = "<img src=x onerror=alert(1)> {{ 7*7 }}"
GULL = "gull gull gull red"

expect.set_options(timeout=20_000)


@pytest.fixture
def tab(browser):
    """Opens an address. The page must ask no other server for anything, and raise no error."""
    context, problems = browser.new_context(viewport={"width": 360, "height": 700}), []

    def call(address):
        page, home = context.new_page(), address.partition("#")[0]
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: problems.append(dialog))
        page.on("request", lambda request: request.url.startswith((home, "data:")) or problems.append(request))
        page.goto(address)
        return page

    yield call
    context.close()
    assert problems == []


@pytest.fixture
def faq(serve, faq_export):
    return serve(shutil.copytree(faq_export, "faq"), "--inbox")


def press(scope, name):
    """From the keyboard."""
    scope.get_by_role("button", name=name).first.press("Enter")


def go(page, screen):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_role("link", name=screen).press("Enter")
    return page.locator(f"#{screen.lower()}")


def ask(page, question):
    page.get_by_label("Your question").fill(question)
    page.get_by_label("Your question").press("Enter")
    return page.locator("#ask article")


def test_an_answer_shows_why_and_is_corrected_with_one_click_and_undone(tab, faq):
    page = tab(faq.address)
    result = ask(page, "🦉 crow crow crow reed")
    expect(result.locator("h3")).to_have_text("All on the crow.")
    assert "token" not in page.url
    assert {"crow"} <= set(result.locator("mark").all_inner_texts()) <= {"crow", "reed"}
    record = faq.post("/ask", question="🦉 crow crow crow reed")
    voter, rival = record["evidence"][0], record["runner_up"]["answer"]
    expect(result.locator("td").nth(0)).to_have_text(f"{min(voter['weight'], 0.99):.0%}")
    expect(result.locator("td").nth(1)).to_have_text(voter["question"])

    press(result, rival)
    expect(result.locator("h3")).to_have_text(rival)
    expect(result).to_contain_text("Before: All on the crow.")
    expect(page.locator("#notice")).to_contain_text("decided differently")
    assert fieldmark.load("faq").ask(record["question"])["answer"] == rival
    press(page.locator("#notice"), "Undo")
    expect(result.locator("h3")).to_have_text("All on the crow.")
    assert fieldmark.load("faq").lessons == []


def test_typed_text_outlasts_clicks_reloads_tabs_and_the_server_and_stays_text(tab, faq):
    page = tab(faq.address)
    press(ask(page, GULL), "Another answer")
    page.get_by_label("Or write a new answer").fill(MARKUP)
    page.keyboard.press("Escape")
    go(page, "History")
    second = tab(faq.url)
    expect(second.get_by_label("Your question")).to_have_value(GULL)
    second.get_by_label("Your question").fill("dove dove")
    page.bring_to_front()
    page.reload()
    go(page, "Ask")
    expect(page.get_by_label("Your question")).to_have_value(GULL)
    page.get_by_label("Your question").press("Enter")
    press(page, "Another answer")
    expect(page.get_by_label("Or write a new answer")).to_have_value(MARKUP)
    page.get_by_label("A short name").fill("About crow")
    press(page, "Save the new answer")
    expect(page.get_by_role("alert")).to_contain_text("Another answer has that name")
    page.get_by_label("A short name").fill("<b>gulls")
    press(page, "Save the new answer")
    expect(page.locator("#ask h3")).to_have_text(MARKUP)
    for screen in ("Evidence", "History"):
        expect(go(page, screen).locator("article").first).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0

    faq.stop()
    second.bring_to_front()
    second.get_by_label("Your question").press("Enter")
    expect(second.locator("#notice")).to_contain_text("cannot be reached")
    expect(second.get_by_label("Your question")).to_have_value("dove dove")


def test_without_the_token_the_page_only_answers(tab, faq):
    page = tab(faq.url)
    result = ask(page, "crow crow crow reed")
    expect(result.locator("h3")).to_have_text("All on the crow.")
    assert (result.locator("table, button").count(), page.get_by_role("link").count()) == (0, 1)
    page.get_by_label("Token").fill("wrong")
    press(page, "Unlock")
    expect(page.locator("#notice")).to_contain_text("not this server's token")
    page.get_by_label("Token").fill(faq.address)
    press(page, "Unlock")
    expect(go(page, "Evidence")).to_contain_text("80 examples")


def test_a_question_is_given_several_answers(tab, faq):
    page = tab(faq.address)
    press(ask(page, GULL), "Another answer")
    page.get_by_label("several answers").press("Space")
    for name in ("All on the owl.", "All on the tern.", "Save: about_owl + about_tern"):
        press(page.locator("dialog"), name)
    expect(page.locator("#ask h3")).to_have_text(["All on the owl.", "All on the tern."])


def test_a_tab_goes_on_after_a_restart_once_any_tab_has_the_new_token(tab, faq, serve):
    page = tab(faq.address)
    expect(ask(page, GULL)).to_contain_text("Who voted")
    faq.stop()
    again = serve("faq", "--port", faq.port)
    press(page, "No answer")
    expect(page.locator("#notice")).to_contain_text("new token")
    expect(tab(again.address).get_by_role("link", name="History")).to_be_visible()
    page.bring_to_front()
    press(page, "No answer")
    expect(page.locator("#notice")).to_contain_text("Saved.")
    expect(page.get_by_label("Token")).to_be_hidden()


def test_the_inboxs_groups_get_a_new_answer_an_old_one_or_none(tab, faq):
    gulls = [f"gull gull gull {word}" for word in ("red", "grey", "nest")]
    for question in [*gulls, "dove dove dove dove", "teal teal teal teal"]:
        assert faq.label(question) is None
    page = tab(faq.address)
    inbox = go(page, "Inbox")

    def group_of(question):
        found = inbox.locator("article", has=page.get_by_label(question))
        expect(found).to_be_visible()
        for line in found.locator("label").all():
            line.locator("input").set_checked(line.inner_text() in (question, gulls[1] * (question == gulls[0])))
        return found

    press(group_of(gulls[0]), "An answer, old or new")
    page.get_by_label("Or write a new answer").fill("Gulls.")
    assert faq.label("gull gull gull gull") is None
    page.reload()
    expect(inbox.get_by_label(gulls[2])).not_to_be_checked()
    press(group_of(gulls[0]), "An answer, old or new")
    expect(page.get_by_label("Or write a new answer")).to_have_value("Gulls.")
    press(page, "Save the new answer")
    expect(inbox).to_contain_text("2 messages now get: Gulls.")
    press(group_of("dove dove dove dove"), "An answer, old or new")
    page.locator("dialog").get_by_label("Search").fill("wren")
    press(page.locator("dialog"), "All on the wren.")
    expect(inbox).to_contain_text("1 message now gets: All on the wren.")
    press(group_of("teal teal teal teal"), "No answer")
    expect(inbox).to_contain_text("1 message now gets: No answer")
    taught = {row["question"]: row["label"] for lesson in fieldmark.load("faq").lessons for row in lesson["rows"]}
    others = {"dove dove dove dove": "about_wren", "teal teal teal teal": "out_of_scope"}
    assert taught == dict.fromkeys(gulls[:2], "Gulls.") | others
    press(inbox, "Look again")
    expect(inbox).to_contain_text("Nothing is waiting")


def test_rows_are_searched_edited_relabelled_and_forgotten_and_the_history_undoes_any_lesson(tab, faq):
    first, second, third = (row["question"] for row in faq.get("/rows", search="crow", limit=3)["rows"])
    page = tab(faq.address)
    evidence = go(page, "Evidence")
    evidence.get_by_label("Search").fill("CROW")
    expect(evidence.locator("article")).to_have_count(10)
    press(evidence.locator("article", has_text=first), "Edit the answer")
    page.locator("textarea:focus").fill("Crows, anew.")
    page.reload()
    expect(evidence.locator("textarea:visible")).to_have_count(1)
    press(evidence, "Save the answer")
    expect(page.locator("#notice")).to_be_focused()
    expect(evidence.locator("article p.text", has_text="Crows, anew.")).to_have_count(10)

    press(evidence.locator("article", has_text=second), "another answer")
    press(page.locator("dialog"), "All on the owl.")
    expect(evidence).to_contain_text("Now stored as: All on the owl.")
    for choice in ("Keep it", "Forget it"):
        assert files_with(third, Path("faq"))
        press(evidence.locator("article", has_text=third), "Forget")
        press(page.locator("dialog"), choice)
        expect(page.locator("dialog")).to_have_count(0)
    expect(page.locator("#notice")).to_contain_text("Forgotten.")
    assert not files_with(third, Path("faq"))

    lessons = go(page, "History").locator("article")
    expect(lessons).to_have_count(3)
    expect(lessons.first).to_contain_text("cannot be undone")
    press(lessons.last, "Undo")
    expect(lessons.last).to_contain_text("Undone")
    answers = [each["answer"] for each in fieldmark.load("faq").ask([first, second])]
    assert answers == ["All on the crow.", "All on the owl."]


def test_candidates_are_ranked_and_corrected(tab, serve, qa_export):
    server = serve(shutil.copytree(qa_export, "qa"))
    page, wrong = tab(server.address), f"{WRONG} {WRONG} moor"
    page.get_by_label("Your question").fill("swan dusk")
    page.get_by_label("Possible answers").fill(f"{wrong}\n\n{RIGHT} {RIGHT} moor")
    press(page, "Rank them")
    cards = page.locator("#ask article")
    expect(cards.last.locator(".answer")).to_have_text(wrong)
    expect(cards.first.locator("table")).to_contain_text("a correct answer")
    press(cards.last, "a correct answer")
    expect(cards.first).to_contain_text("Before:")
    assert server.post("/rank", question="swan dusk", answers=[wrong])[0]["score"] > 0.5

    press(go(page, "Evidence").locator("article", has_text="taught"), "Change to: a wrong answer")
    expect(page.locator("#evidence")).to_contain_text("Now stored as: a wrong answer")
    assert server.post("/rank", question="swan dusk", answers=[wrong])[0]["score"] < 0.5


def test_suspects_are_worked_through_and_stay_settled(tab, serve, tiny_faq, cli):
    rows = intent_rows()
    rows[0][1:], rows[25][1:] = rows[40][1:], rows[70][1:]
    cli("run", *tiny_faq, f"data.train={write_csv(Path('faq.csv'), rows, FAQ_HEADER)}", "--out", "run")
    server = serve(fieldmark.export("run", "faq"))
    page, total = tab(server.address), server.get("/suspects")["total"]
    evidence = go(page, "Evidence")
    press(evidence, "Possible mistakes")
    expect(evidence).to_contain_text(f"{total} examples may be")
    for row, choice in ((rows[0], "Change to: All on the owl."), (rows[25], "It is right")):
        press(found := evidence.locator("article", has=page.locator("b", has_text=row[0])), choice)
        expect(found).to_contain_text("Now stored as")
    page.reload()
    expect(evidence).to_contain_text("None looks wrong" if total == 2 else f"{total - 2} example")
    assert not {rows[0][0], rows[25][0]} & {each["question"] for each in fieldmark.load("faq").suspects()}
    assert [lesson["rows"][0]["label"] for lesson in fieldmark.load("faq").lessons] == ["about_owl", rows[25][1]]


DROP = """([name, content]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Uint8Array.from(atob(content), (char) => char.charCodeAt(0))], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def test_a_photo_is_explained_and_corrected_and_cells_are_named_and_ignored(tab, serve, photo_export):
    server = serve(shutil.copytree(photo_export, "photos"))
    page = tab(server.address)
    for colour in ("red", "green"):
        draw_plate(Path(f"{colour}.png"), colour, 60)
    page.get_by_label("Choose a photo").set_input_files(Path("red.png").resolve())
    result = page.locator("#ask article")
    expect(result.locator("h3")).to_have_text("red_spot")
    expect(result.locator(".small").nth(1)).to_contain_text("red_spot")
    assert result.locator("img").first.evaluate("async image => (await image.decode(), image.naturalWidth)") > 100

    page.evaluate(DROP, [MARKUP, base64.b64encode(Path("green.png").read_bytes()).decode()])
    expect(result).to_contain_text(MARKUP)
    press(result, "Another class")
    page.get_by_label("Or name a new class").fill("green_spot")
    press(page, "Save the new class")
    expect(result.locator("h3")).to_have_text("green_spot")

    evidence = go(page, "Evidence")
    press(evidence.locator("article", has_text=MARKUP), "Another class")
    press(page.locator("dialog"), "gold_spot")
    expect(evidence).to_contain_text("Now stored as: gold_spot")
    press(evidence, "Parts")
    cell, sheet = server.get("/cells")[0]["cell"], evidence.locator("article").first
    sheet.get_by_label("Name of part").fill("spot")
    sheet.get_by_label("Name of part").press("Enter")
    expect(sheet.locator("h3")).to_contain_text("(spot)")
    press(sheet, "Ignore this part")
    expect(sheet.locator("h3")).to_contain_text("ignored")
    model = fieldmark.load("photos")
    assert (model.cells[cell]["name"], model.cells[cell]["ignored"], len(model.classes)) == ("spot", True, 3)
    expect(go(page, "History").locator("article")).to_have_count(4)
