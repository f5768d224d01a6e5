"""`fieldmark data`, against a server of our own."""

import hashlib
import io
import random
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from fieldmark.io.download import SOURCES, File, Source

CONTENT = random.Random(0).randbytes(50_000)


def archive(*names):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as tar:
        for name in names:
            (info := tarfile.TarInfo(name)).size = len(CONTENT)
            tar.addfile(info, io.BytesIO(CONTENT))
        (link := tarfile.TarInfo("link")).type, link.linkname = tarfile.SYMTYPE, ".."
        tar.addfile(link)
    return buffer.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) * server.resumes
        server.starts.append(start)
        self.send_response(206 if start else 200)
        self.send_header("Content-Type", server.kind)
        self.send_header("Content-Length", len(server.body) - start)
        self.end_headers()
        self.wfile.write(server.body[start : server.cut_at])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("FIELDMARK_DATA", "root")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.body, server.starts, server.cut_at, server.resumes, server.kind = (
        archive("a/b.txt"),
        [],
        None,
        True,
        "binary",
    )
    server.url = f"http://127.0.0.1:{server.server_port}"
    file = File(f"{server.url}/set.tgz", md5=hashlib.md5(server.body).hexdigest())
    monkeypatch.setitem(SOURCES, "set", Source("Ours.", (file,)))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("resumes", [True, False])
def test_a_cut_connection_is_resumed_and_a_finished_set_is_left(cli, server, resumes):
    server.cut_at, server.resumes = 20_000, resumes
    assert "go on from where it stopped" in cli("data", "set", fails=True).err
    server.cut_at = None
    cli("data", "set")
    assert server.starts[-1] == 20_000 * resumes
    assert Path("root/set/a/b.txt").read_bytes() == CONTENT
    assert not Path("root/set/link").is_symlink()
    asked = len(server.starts)
    cli("data", "set")
    assert len(server.starts) == asked


def test_a_wrong_checksum(cli, server):
    right, server.body = server.body, archive("other.txt")
    assert "checksum" in cli("data", "set", fails=True).err
    assert not Path("root/set").exists()
    server.body = right
    assert "ready" in cli("data", "set").out


@pytest.mark.parametrize("name", ["../../../escaped.txt", "/escaped.txt", "a\\..\\..\\escaped.txt"])
def test_nothing_is_unpacked_outside_the_folder(cli, server, name):
    server.body = archive("fine.txt", name)
    SOURCES["set"] = Source("Ours.", (File(f"{server.url}/set.tgz"),))
    assert "outside" in cli("data", "set", fails=True).err
    assert not list(Path().rglob("*.txt"))


def test_a_mirror_a_login_page_and_a_set_that_needs_a_person(cli, server):
    server.kind = "text/html"
    assert "root/downloads/WikiQACorpus.zip" in cli("data", "wikiqa", "--mirror", server.url, fails=True).err
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as packed:
        packed.writestr("WikiQACorpus/WikiQA-dev.tsv", "rows")
    server.kind, server.body = "binary", buffer.getvalue()
    cli("data", "wikiqa", "--mirror", server.url)
    assert Path("root/wikiqa/WikiQA-dev.tsv").read_text() == "rows"
    assert "test-clean.tsv in root/trecqa" in cli("data", "trecqa", fails=True).err
    assert "Did you mean 'wikiqa'" in cli("data", "wikqa", fails=True).err


def test_a_file_can_be_saved_under_another_name(cli, server):
    server.body = b"text,category\n"
    cli("data", "intents", "--mirror", server.url)
    assert {path.name for path in Path("root/intents").glob("*.csv")} == {"banking77_train.csv", "banking77_test.csv"}
