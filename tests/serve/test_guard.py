"""Who may call the server, and with how much."""

import asyncio
import io
import shutil
import socket
import threading

import pytest
from PIL import Image

from fieldmark.serve.lanes import Lane
from fieldmark.serve.replies import Refusal

ASK = {"question": "crow crow crow"}


def test_every_route_but_the_answer_needs_the_token(serve, faq):
    server = serve(faq, "--inbox")
    paths = server.stranger.get("/openapi.json").json()["paths"]
    statuses = {path: server.stranger.request(*own, path, json=ASK).status_code for path, own in paths.items()}
    assert {path for path, status in statuses.items() if status != 401} == {"/health", "/ask"}
    assert {"/teach", "/forget", "/rows", "/inbox", "/lessons"} < statuses.keys()
    for token in ("wrong", server.token[:-1], "é"):
        headers = {"Authorization": f"Bearer {token}".encode("latin-1")}
        assert server.stranger.post("/ask", json=ASK, headers=headers).status_code == 401
    assert server.stranger.get("/rows", params={"token": server.token}).status_code == 401
    assert server.url.startswith("http://127.0.0.1:") and len(server.token) >= 32
    assert serve(faq).token != server.token


def test_a_token_of_the_users_own_is_never_printed(serve, faq):
    server = serve(faq, token="my-own-token")
    assert server.get("/rows")["total"] == 80
    assert "my-own-token" not in server.address + server.stop()


def test_other_sites_are_refused_unless_they_are_named(serve, faq):
    server = serve(faq, "--allow-origin", "https://help.example.com/")
    own = server.url.rstrip("/")
    cases = [({"Origin": origin}, 403) for origin in ("https://other.example", "null", "http://127.0.0.1:1", own + "0")]
    cases += [({"Host": "other.example", "Origin": "http://other.example"}, 403), ({"Host": "127.0.0.1.example"}, 403)]
    cases += [({"Origin": own}, 200), ({"Host": f"localhost:{server.port}"}, 200), ({"Host": "[::1]:80"}, 200)]
    cases += [({"Host": "help.example.com"}, 200), ({"Origin": "https://help.example.com"}, 200)]
    replies = [server.holder.post("/ask", json=ASK, headers=headers) for headers, _ in cases]
    assert [each.status_code for each in replies] == [status for _, status in cases]
    allowed = [each.headers.get("access-control-allow-origin") for each in replies]
    assert allowed == [None] * (len(cases) - 1) + ["https://help.example.com"]
    assert "frame-ancestors 'none'" in server.stranger.get("/").headers["content-security-policy"]


def test_what_is_past_a_limit_or_misshapen_is_refused_with_its_cause(serve, faq):
    server = serve(faq)
    refused = {
        "10000 characters": (422, {"question": "a" * 10_001}),
        "100 items": (422, {"question": ["a"] * 101}),
        "50,000 characters": (413, {"question": ["a" * 10_000] * 6}),
        "leave `words` out": (413, {"question": "a " * 1_100, "words": True}),
        "larger than 1 MB": (413, {"question": "a" * 2**21}),
        "question: it is empty": (422, {"question": " \n"}),
        "question 2: Input should be a valid string": (422, {"question": ["a", None]}),
        "question: Field required": (422, {"text": "a"}),
    }
    for cause, (status, body) in refused.items():
        assert cause in server.post("/ask", status, **body)["error"]
    assert "500 items" in server.post("/teach", 422, rows=[ASK] * 501)["error"]
    assert server.holder.post("/ask", content=(b" " * 2**16 for _ in range(40))).status_code == 413
    for content in (b"{", b"\xff\xfe", b"[" * 100_000, b'{"question": "\\ud800"}', b""):
        response = server.holder.post("/ask", content=content, headers={"Content-Type": "application/json"})
        assert response.status_code in (400, 422) and len(response.json()["error"]) < 200
    assert server.label(ASK["question"]) == "about_crow"


def test_a_photo_with_too_many_pixels_is_refused_before_it_is_decoded(serve, photo_export):
    Image.new("1", (9000, 8000)).save(file := io.BytesIO(), "PNG")
    response = serve(shutil.copytree(photo_export, "photos")).stranger.post("/explain", content=file.getvalue()[:2000])
    assert (response.status_code, "64 megapixels" in response.text) == (413, True)


def test_a_lane_refuses_at_once_what_would_wait_too_long_and_then_recovers():
    async def scenario():
        lane, gate = Lane(patience=3), threading.Event()
        jobs = [asyncio.create_task(lane.run(gate.wait, size=100)) for _ in range(6)]
        try:
            refused, waiting = await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED)
        finally:
            gate.set()
        assert [job.exception().status for job in refused if isinstance(job.exception(), Refusal)] == [503, 503]
        assert await asyncio.gather(*waiting) == [True] * 4
        assert await lane.run(lambda: "done", size=10**6) == "done"

    asyncio.run(scenario())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--keep-days", 3], "Add --inbox"), (["--inbox"], "only an FAQ"), (["--port", "TAKEN"], "Choose another --port")],
)
def test_a_mistake_is_named_before_the_model_loads(cli, trained, arguments, cause, monkeypatch):
    monkeypatch.setenv("TQDM_DISABLE", "")  # which the command sets
    with socket.create_server(("127.0.0.1", 0)) as taken:
        arguments = [taken.getsockname()[1] if each == "TAKEN" else each for each in arguments]
        assert cause in cli("serve", trained, *arguments, fails=True).err
