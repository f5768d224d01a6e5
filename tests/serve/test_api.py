"""The routes of each task, and what a caller without the token gets."""

import base64
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PIL import Image

import fieldmark
from tests.photo_folders import draw_plate
from tests.standins import RIGHT, TOPICS, WRONG, contents, files_with, intent_rows, qa_rows, write_csv

GULLS = {"question": "gull gull gull red", "label": "about_gull", "answer": "Gulls."}


def test_an_faq_gives_the_commands_records_to_the_holder_and_only_the_answer_to_others(serve, faq, cli):
    before, server = contents(Path()), serve(faq)
    question = "crow crow crow reed"
    assert [server.post("/ask", question=question, words=True)] == cli(
        "ask", faq, question, "--words", "--json"
    ).records
    found = server.stranger.post("/ask", json={"question": [question, "gull gull gull"], "words": True}).json()
    assert [(each["answer"], each["no_answer"]) for each in found] == [("All on the crow.", False), (None, True)]
    assert found[0].keys() == {"row", "question", "label", "answer", "score", "no_answer", "labels"}
    assert found[0]["labels"][0].keys() == {"label", "answer", "score", "span"}
    stored = server.stranger.post("/ask", json={"question": intent_rows()[0][0]}).json()
    assert stored["score"] == stored["labels"][0]["score"] == found[0]["score"] == 0.99
    assert "POST to /ask" in server.post("/rank", 404)["error"]
    assert not server.has_loaded("torch")
    server.stop()
    assert contents(Path()) == before


def test_questions_that_are_decided_together_each_get_their_own_record(serve, faq):
    server, model = serve(faq), fieldmark.load(faq)
    asked = [{"question": row[0], "evidence": n % 7 // 5} for n, row in enumerate(intent_rows(TOPICS, 10, seed=3))]
    with ThreadPoolExecutor(16) as clients:
        found = list(clients.map(lambda body: server.post("/ask", **body), asked))
    for record, body in zip(found, asked, strict=True):
        alone = model.ask(**body)
        assert [record[name] for name in ("row", "question", "label")] == [1, body["question"], alone["label"]]
        assert (record["score"], len(record["evidence"])) == (pytest.approx(alone["score"], abs=1e-3), body["evidence"])


def test_a_run_is_taught_edited_undone_and_made_to_forget(serve, faq_run):
    server = serve(run := shutil.copytree(faq_run, Path("run")))
    saved = server.post("/teach", rows=[GULLS])
    assert (saved["added"], fieldmark.load(run).ask(GULLS["question"])["answer"]) == ([1], "Gulls.")
    assert server.post("/teach", rows=[GULLS])["lesson"] is None
    assert (
        "Did you mean 'about_gull'"
        in server.post("/teach", 400, rows=[GULLS | {"label": "about_gul", "answer": ""}])["error"]
    )

    (row,) = server.get("/rows", search="CROW about", limit=1)["rows"]
    server.post("/answer", label=row["label"], answer="Crows, anew.")
    server.post("/undo", 422, id=saved["lesson"])
    assert server.get("/labels", search="anew")["rows"] == [
        {"label": "about_crow", "rows": 10, "answer": "Crows, anew."}
    ]
    assert server.post("/undo", lesson=saved["lesson"])["undone"]["source"] == "the server"
    assert (server.label(GULLS["question"]), server.get("/lessons")["total"]) == (None, 1)
    server.post("/undo", 400, lesson=saved["lesson"])

    assert server.post("/forget", rows=[row])["forgotten"] == [1]
    assert "no longer has" in server.post("/teach", 400, rows=[row], confirm=True)["error"]
    assert not files_with(row["question"], run)
    assert "does not have" in server.post("/forget", 400, rows=[{"question": "owl dove"}])["error"]


def test_a_lesson_lists_what_else_it_changed(serve, faq):
    server = serve(faq)
    rows = server.get("/rows", search="about_crow")["rows"]
    saved = server.post("/teach", rows=[{"question": row["question"], "label": "about_owl"} for row in rows[1:]])
    assert [(each["question"], each["voted"]) for each in saved["changed"]] == [(rows[0]["question"], "about_owl")]


def test_a_ranker_is_taught_and_its_suspects_are_settled_without_torch(serve, tiny, cli):
    rows = qa_rows()
    contradicted = write_csv(Path("twice.csv"), rows + [[*row[:2], 1 - row[2]] for row in rows[::40]])
    cli("run", *tiny, f"data.train={contradicted}", "--out", "run")
    server = serve(folder := fieldmark.export("run", "qa"))
    body = {"question": "swan dusk", "answers": [f"{WRONG} {WRONG} moor", f"{RIGHT} {RIGHT} moor"]}
    assert server.post("/rank", **body) == fieldmark.load(folder).rank(**body)
    found = server.stranger.post("/rank", json=body).json()
    assert [each.keys() for each in found] == [{"row", "question", "answer", "score", "rank"}] * 2
    server.post("/teach", rows=[{"question": "swan dusk", "answer": body["answers"][0], "label": 1}])
    assert server.post("/rank", **body)[0]["answer"] == body["answers"][0]

    def suspected():
        return list(dict.fromkeys(each["answer"] for each in server.get("/suspects")["rows"]))

    first, second, *rest = suspected()
    assert {first, second, *rest} <= {row[1] for row in rows[::40]}
    by_answer = {row[1]: dict(zip(("question", "answer", "label"), row, strict=True)) for row in rows}
    server.post("/teach", rows=[by_answer[first]])
    server.post("/forget", rows=[by_answer[second]])
    assert suspected() == rest
    assert not server.has_loaded("torch")


def test_photos_are_explained_taught_and_forgotten(serve, photo_export):
    server = serve(folder := shutil.copytree(photo_export, Path("photos")))
    draw_plate(Path("green.png"), "green", 60)
    Image.open("green.png").resize((2048, 1024), Image.Resampling.NEAREST).save("green.png")
    content = Path("green.png").read_bytes()
    expected = fieldmark.load(folder).explain("green.png") | {"image": None}
    assert server.holder.post("/explain", content=content).json() == expected
    assert server.holder.post("/explain", files={"file": content}).json() == expected
    found = server.stranger.post("/explain?pictures=true", content=content).json()
    assert found == pytest.approx({name: expected[name] for name in ("class", "probability", "doubtful")}, abs=0.01)
    for wrong in ({"content": str(Path("green.png").resolve())}, {"data": {"a": "b"}, "files": {"image": (None, "x")}}):
        assert server.holder.post("/explain", **wrong).status_code == 400

    row = {"image": base64.b64encode(content).decode(), "name": "../../secret.png", "label": "green_spot"}
    server.post("/teach", 400, rows=[row])
    server.post("/teach", rows=[row], new_labels=True)
    assert fieldmark.load(folder).explain("green.png")["class"] == "green_spot"
    (stored,) = server.get("/rows", search="secret")["rows"]
    assert stored["image"] == "uploaded/secret.png"
    server.post("/teach", rows=[{"id": stored["id"], "label": "red_spot"}])
    assert "green_spot" not in fieldmark.load(folder).classes
    server.post("/forget", rows=[{"id": stored["id"]}])
    assert not files_with("secret", folder)

    Image.new("RGB", (4000, 3), "red").save("thin.png")
    assert "pictures" in server.holder.post("/explain?pictures=true", content=Path("thin.png").read_bytes()).json()
    assert server.get("/cells") and server.get("/suspects")["total"] == 0
    assert not server.has_loaded("torch")


def test_a_run_is_trained_again_with_a_photo_that_was_uploaded(serve, plates_run, cli):
    server = serve(run := shutil.copytree(plates_run, Path("run")))
    for seed in range(3):
        draw_plate(Path("green.png"), "green", seed)
        image = base64.b64encode(Path("green.png").read_bytes()).decode()
        server.post("/teach", rows=[{"image": image, "label": "green_spot"}], new_labels=True)
    server.stop()
    cli("run", run / "config.yaml", "--out", run)
    assert fieldmark.load(run).explain("green.png")["class"] == "green_spot"


@pytest.mark.parametrize("kind", ["faq", "qa", "photo"])
def test_schemathesis_finds_no_fault(serve, request, kind):
    """The schema cannot say which labels and rows a model has, so a valid request may be refused."""
    folder = shutil.copytree(request.getfixturevalue(f"{kind}_export"), "model")
    server = serve(folder, *(["--inbox"] if kind == "faq" else []))
    Path("schemathesis.toml").write_text('checks.negative_data_rejection.expected-statuses = ["4xx"]')  # with 413
    line = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}openapi.json", "--seed", "0"]
    line += ["--max-examples", "25", "--exclude-checks", "positive_data_acceptance"]
    done = subprocess.run([*line, "-H", f"Authorization: Bearer {server.token}"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
    assert "generated" in done.stdout
    fieldmark.load(folder)
