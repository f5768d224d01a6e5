"""`fieldmark serve` in a process of its own, on a free port of loopback."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx


class Server:
    """`get` and `post` send the token, and return the JSON of a reply that must have that `status`."""

    def __init__(self, *arguments, token=None):
        line = [sys.executable, "-m", "fieldmark", "serve", "--port", "0", *map(str, arguments), "--json"]
        environment = os.environ | ({"FIELDMARK_TOKEN": token} if token else {})
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(line, env=environment, stdout=subprocess.PIPE, stderr=self._log, text=True)
        printed = self.process.stdout.readline()
        assert printed, self.stop()
        self.address = json.loads(printed)["address"]
        self.url, _, found = self.address.partition("#token=")
        self.token, self.port = token or found, httpx.URL(self.url).port
        options = {"base_url": self.url, "timeout": 60, "trust_env": False}
        self.stranger = httpx.Client(**options)
        self.holder = httpx.Client(**options, headers={"Authorization": f"Bearer {self.token}"})

    def get(self, path, status=200, **params):
        return _checked(self.holder.get(path, params=params), status)

    def post(self, path, status=200, **body):
        return _checked(self.holder.post(path, json=body), status)

    def label(self, question):
        """An FAQ's, or None. A new connection may reach any worker."""
        response = self.stranger.post("/ask", json={"question": question}, headers={"Connection": "close"})
        return _checked(response, 200)["label"]

    def has_loaded(self, library):
        """Only Linux says."""
        return sys.platform == "linux" and library in Path(f"/proc/{self.process.pid}/maps").read_text()

    @property
    def log(self):
        return os.pread(self._log.fileno(), 1 << 20, 0).decode()

    def stop(self):
        """Returns what it wrote to stderr."""
        self.process.terminate()
        self.process.wait(60)
        self.process.stdout.close()
        return self.log


def _checked(response, status):
    assert response.status_code == status, response.text
    return response.json()


def eventually(condition):
    """It waits long, since speed is for the benchmarks."""
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
