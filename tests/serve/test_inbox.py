"""Which messages are stored, and when they go."""

import hashlib
import shutil
import stat
import time
from pathlib import Path

from fieldmark.evidence.lessons import History
from fieldmark.faq.inbox import DAY, MOST_MESSAGES, Inbox
from tests.standins import files_with


def waiting(server):
    return {own["question"]: own["times"] for group in server.get("/inbox")["groups"] for own in group["messages"]}


def test_nothing_is_stored_without_the_option(serve, faq):
    server = serve(faq)
    assert server.label("gull gull gull zebra") is None
    assert waiting(server) == {}
    assert "zebra" not in server.stop()
    assert not files_with("zebra", Path())


def test_unanswered_messages_are_kept_across_a_restart_until_they_are_answered_or_forgotten(serve, faq, cli):
    server = serve(faq, "--inbox")
    asked = ["gull gull gull zebra", "Gull gull gull  zebra", "dove dove dove okapi", "teal teal teal llama"]
    assert [server.label(each) for each in [*asked, "crow crow crow nest reed red"]] == [None] * 4 + ["about_crow"]
    assert server.post("/ask", question="crow crow crow nest reed red", threshold=1)["no_answer"]
    server.stop()
    assert stat.S_IMODE(Path("faq.inbox.db").stat().st_mode) == 0o600
    assert not files_with("nest reed red", Path()) and not files_with("zebra", faq)

    server = serve(faq, "--inbox")
    assert waiting(server) == {asked[0]: 2, asked[2]: 1, asked[3]: 1}
    server.post(
        "/teach", rows=[{"question": asked[0], "answer": "Gulls."}, {"question": asked[2], "label": "about_owl"}]
    )
    assert waiting(server).keys() <= {asked[3]} and server.get("/inbox")["answered"] >= 2
    assert server.post("/forget", rows=[{"question": asked[0]}, {"question": asked[3]}])["forgotten"] == [1, 2]
    assert server.label(asked[0]) is None
    server.stop()
    assert files_with("zebra", Path()) == files_with("llama", Path()) == []

    assert "faq.inbox.db" in files_with("okapi", Path())
    Path("old.txt").write_text(asked[2])
    cli("teach", faq, "old.txt", "--forget")
    assert files_with("okapi", Path()) == ["old.txt"]


def test_a_message_goes_when_its_time_is_up_or_the_inbox_is_full(monkeypatch):
    inbox, now = Inbox(Path("faq").absolute()), time.time()

    def after(days):
        monkeypatch.setattr(time, "time", lambda: now + days * DAY)
        inbox.purge(History())
        return [word for word in ("zebra", "okapi") if files_with(word, Path())]

    inbox.add(["zebra"], 30)
    assert after(20) == ["zebra"]
    inbox.add(["okapi"], 30)
    assert after(31) == ["okapi"]
    inbox.add([], 5)
    assert after(31) == []
    inbox.add(["zebra", *map(str, range(MOST_MESSAGES))], 30)
    assert (len(inbox.messages()), after(31)) == (MOST_MESSAGES, [])


def test_the_frozen_inbox_opens_whole():
    frozen = Path(__file__).parents[1] / "fixtures/inbox-1"
    content = Path(shutil.copy(frozen / "faq.inbox.db", ".")).read_bytes()
    assert hashlib.sha256(content).hexdigest() == frozen.with_suffix(".sha256").read_text().split()[0]
    assert Inbox(Path("faq").absolute()).messages() == [("Gibt es ein Café?", 1), ("Is there wifi?", 2)]
