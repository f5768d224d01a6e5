"""A lesson outlasts a kill, reaches every worker, and passes to the model that is swapped in."""

import random
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import httpx
import pytest

import fieldmark
from fieldmark.serve.live import LiveModel
from fieldmark.serve.settings import Settings
from tests.servers import eventually
from tests.standins import FAQ_HEADER, TOPICS, files_with, intent_rows, write_csv


def lesson(topic):
    return {"question": f"{topic} {topic} {topic} red", "label": f"about_{topic}", "answer": f"On the {topic}."}


def knows(server, topic):
    return all(server.label(lesson(topic)["question"]) == f"about_{topic}" for _ in range(12))


def test_no_acknowledged_lesson_is_lost_when_the_server_is_killed(serve, faq):
    rng, numbers, taught, forgotten, in_doubt = random.Random(0), count(), set(), set(), set()

    def client(server, forgets):
        with suppress(httpx.TransportError):
            while True:
                row = {"question": f"owl owl nest {next(numbers)}x", "label": "about_owl"}
                server.post("/teach", rows=[row])
                taught.add(row["question"])
                if forgets:
                    in_doubt.add(row["question"])
                    server.post("/forget", rows=[row])
                    forgotten.add(row["question"])

    for _ in range(12):
        server = serve(faq)
        with ThreadPoolExecutor(4) as clients:
            running = [clients.submit(client, server, number == 0) for number in range(4)]
            time.sleep(rng.uniform(0.02, 0.6))
            server.process.kill()
            for each in running:
                each.result()
        stored = {row.question for row in fieldmark.load(faq).predictor.rows}
        assert (taught - in_doubt - stored, forgotten & stored) == (set(), set())
    assert len(taught) > 20 and forgotten
    assert [question for question in forgotten if files_with(question, faq)] == []


def test_every_worker_gets_the_servers_lessons_and_the_commands(serve, faq, cli):
    pair, other = serve(faq, "--workers", 2), serve(faq)
    pair.post("/teach", rows=[lesson("gull")])
    cli("teach", faq, write_csv(Path("dove.csv"), [lesson("dove").values()], FAQ_HEADER))
    eventually(lambda: all(knows(server, topic) for server in (pair, other) for topic in ("gull", "dove")))
    cli("teach", faq, "--undo")
    eventually(lambda: all(server.label(lesson("dove")["question"]) is None for server in (pair, other)))
    assert len(fieldmark.load(faq).lessons) == 1

    def is_closed():
        with suppress(httpx.TransportError):
            return not pair.label("owl owl owl")
        return True

    pair.process.kill()
    eventually(is_closed)


@pytest.fixture(scope="session")
def newer(tiny_faq, tmp_path_factory):
    """An export that also knows the hawk, and has the old one's first row."""
    from fieldmark.cli.main import main

    folder = tmp_path_factory.mktemp("newer")
    train = write_csv(folder / "train.csv", intent_rows([*TOPICS[:8], "hawk"]), FAQ_HEADER)
    main(["run", *tiny_faq, f"data.train={train}", "--out", str(folder / "run")])
    return fieldmark.export(folder / "run", folder / "export")


@contextmanager
def under_traffic(server):
    """Clients ask and teach throughout. Every request must succeed. Yields the questions that were taught."""
    done, taught = threading.Event(), []

    def ask():
        while not done.is_set():
            assert server.label("crow crow crow reed") == "about_crow"

    def teach():
        while not done.wait(0.1):
            server.post(
                "/teach", rows=[{"question": (question := f"owl owl owl {len(taught)}x"), "label": "about_owl"}]
            )
            taught.append(question)

    with ThreadPoolExecutor() as clients:
        running = [clients.submit(each) for each in (ask, teach)]
        try:
            yield taught
        finally:
            done.set()
        for each in running:
            each.result()


def move_the_link(new):
    Path("next").symlink_to(shutil.copytree(new, "v2"))
    Path("next").replace("served")


def rename_folders(new):
    shutil.copytree(new, "next")
    Path("served").rename("before")
    Path("next").rename("served")


def copy_over(new):
    shutil.copytree(new, "served", dirs_exist_ok=True)


def remove_and_copy(new):
    Path("served").rename("gone")
    shutil.rmtree("gone")
    time.sleep(1)
    shutil.copytree(new, "served")


@pytest.mark.parametrize(
    ("swap", "workers"), [(move_the_link, 2), (rename_folders, 1), (copy_over, 1), (remove_and_copy, 1)]
)
def test_a_new_model_is_swapped_in_with_no_failed_request_and_takes_over_the_lessons(serve, faq, newer, swap, workers):
    Path("served").symlink_to(faq) if swap is move_the_link else faq.rename("served")
    server, secret = serve("served", "--workers", workers), intent_rows()[0][0]
    server.post("/teach", rows=[lesson("gull")])
    server.post("/forget", rows=[{"question": secret}])
    assert files_with(secret, newer) and not knows(server, "hawk")
    with under_traffic(server) as taught:
        eventually(lambda: len(taught) > 2)
        swap(newer)
        eventually(lambda: knows(server, "hawk"))
    assert knows(server, "gull")
    eventually(lambda: set(taught) <= {row.question for row in fieldmark.load("served").predictor.rows})
    assert len(fieldmark.load("served").lessons) == 2 + len(taught)
    assert not files_with(secret, Path("served").resolve())


@pytest.mark.slow
@pytest.mark.parametrize("swap", [rename_folders, remove_and_copy, copy_over])
def test_a_lesson_during_which_the_folder_is_replaced_ends_in_the_new_model(faq, newer, swap):
    live, swaps = LiveModel(Settings(faq.rename("served").absolute(), "token")), [swap]
    live.change(lambda model: model.teach([lesson("gull")]))

    def action(model):
        model.teach([lesson("dove")])
        if swaps:
            swaps.pop()(newer)

    live.change(action)
    for model in (live.current, fieldmark.load("served")):
        assert {"about_gull", "about_dove", "about_hawk"} <= model.predictor.answers.keys()


def test_a_link_that_moved_while_the_server_was_stopped_brings_the_lessons_too(serve, faq, newer):
    Path("served").symlink_to(faq)
    server = serve("served")
    server.post("/teach", rows=[lesson("gull")])
    server.stop()
    move_the_link(newer)
    server = serve("served")
    assert knows(server, "gull") and knows(server, "hawk")


def test_copying_the_same_export_over_does_not_bring_a_forgotten_row_back(serve, faq, faq_export):
    server, secret = serve(faq), intent_rows()[0][0]
    server.post("/forget", rows=[{"question": secret}])
    version = server.get("/health")["version"]
    shutil.copytree(faq_export, faq, dirs_exist_ok=True, copy_function=shutil.copyfile)
    eventually(lambda: "Now serving" in server.log and server.get("/health")["version"] != version)
    assert not files_with(secret, faq)


def test_a_run_that_is_trained_again_in_place_is_swapped_in(serve, faq_run, cli):
    server = serve(run := shutil.copytree(faq_run, Path("run")))
    server.post("/teach", rows=[lesson("gull")])
    more = write_csv(Path("more.csv"), intent_rows([*TOPICS[:8], "hawk"]), FAQ_HEADER)
    with under_traffic(server) as taught:
        cli("run", run / "config.yaml", f"data.train={more}", "--out", run)
        eventually(lambda: knows(server, "hawk"))
    assert knows(server, "gull") and len(fieldmark.load(run).lessons) == 1 + len(taught)


def test_a_damaged_or_foreign_model_is_not_swapped_in(serve, faq, newer, qa_export):
    Path("served").symlink_to(faq)
    server = serve("served")
    damaged = Path(shutil.copytree(newer, "damaged"))
    (damaged / "model/evidence.safetensors").write_bytes(b"half")
    for folder, cause in ((damaged, "evidence.safetensors"), (shutil.copytree(qa_export, "qa"), "ranks answers")):
        Path("next").symlink_to(folder)
        Path("next").replace("served")
        eventually(lambda: cause in server.log)  # noqa: B023
        assert server.label("crow crow crow reed") == "about_crow"
    move_the_link(newer)
    eventually(lambda: knows(server, "hawk"))


def test_latest_stays_the_run_that_it_was(serve, faq, newer):
    Path("latest").symlink_to(faq)
    server = serve("latest")
    Path("latest").unlink()
    Path("latest").symlink_to(shutil.copytree(newer, "other"))
    server.post("/teach", rows=[lesson("gull")])
    assert [len(fieldmark.load(each).lessons) for each in (faq, "other")] == [1, 0]


def test_a_lesson_that_cannot_be_saved_is_refused_and_not_followed(serve, faq):
    server = serve(faq)
    (faq / "lessons.db-journal").mkdir()
    assert "not saved" in server.post("/teach", 503, rows=[lesson("gull")])["error"]
    assert server.label(lesson("gull")["question"]) is None
    (faq / "lessons.db-journal").rmdir()
    server.post("/teach", rows=[lesson("gull")])
    assert knows(server, "gull")
