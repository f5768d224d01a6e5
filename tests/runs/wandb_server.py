"""A stand-in for W&B's server on a loopback port. It keeps what the real client sends, as the real server would."""

import gzip
import json
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class StoredRun:
    group: str | None = None
    config: dict = field(default_factory=dict)
    files: dict = field(default_factory=lambda: defaultdict(dict))  # by name, each line at its offset
    exit_code: int | None = None

    def lines(self, name):
        return [json.loads(line) for _, line in sorted(self.files[name].items())]

    @property
    def history(self):
        return self.lines("wandb-history.jsonl")

    @property
    def summary(self):
        return (self.lines("wandb-summary.json") or [{}])[-1]


class WandbServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.runs = f"http://127.0.0.1:{self.server_port}", {}
        self.is_down = lambda path: False
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @property
    def environment(self):
        """What makes a client speak to this server and to nothing else."""
        quiet = {f"WANDB__DISABLE_{part}": "true" for part in ("STATS", "META", "MACHINE_INFO")}
        return quiet | {"WANDB_BASE_URL": self.url, "WANDB_API_KEY": "0" * 40, "WANDB_ERROR_REPORTING": "false"}

    def graphql(self, query, variables):
        project = {"name": variables.get("project") or "fieldmark", "entity": {"name": "lab"}}
        if "upsertBucket" in query:
            name = variables.get("name") or variables["id"]
            run = self.runs.setdefault(name, StoredRun())
            run.group = variables.get("groupName") or run.group
            run.config = json.loads(variables.get("config") or "null") or run.config
            return {"upsertBucket": {"bucket": {"id": name, "name": name, "project": project}}}
        if "RunResumeStatus" in query:
            run = self.runs.get(variables["name"])
            return {"model": project | {"bucket": run and self.resume_status(variables["name"], run)}}
        if "createRunFiles" in query:
            files = [{"name": name, "uploadUrl": f"{self.url}/upload"} for name in variables["files"]]
            return {"createRunFiles": {"runID": variables["run"], "uploadHeaders": [], "files": files}}
        if "createArtifact" in query:
            return {"createArtifact": {"artifact": {"id": "table", "state": "COMMITTED", "artifactSequence": {}}}}
        viewer = {"id": "user", "entity": "lab", "username": "lab"}
        return {"viewer": viewer, "serverInfo": {"features": []}, "project": None}

    def resume_status(self, name, run):
        counts = {f"{kind}LineCount": len(run.files[f"wandb-{kind}.jsonl"]) for kind in ("history", "events")}
        return counts | {
            "id": name,
            "name": name,
            "logLineCount": 0,
            "historyTail": json.dumps([json.dumps(row) for row in run.history[-1:]]),
            "eventsTail": "[]",
            "summaryMetrics": json.dumps(run.summary),
            "config": json.dumps(run.config),
            "wandbConfig": '{"t": 1}',
        }

    def file_stream(self, name, body):
        run = self.runs[name]
        for file, chunk in body.get("files", {}).items():
            run.files[file] |= dict(enumerate(chunk["content"], chunk["offset"]))
        run.exit_code = body.get("exitcode", run.exit_code)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, reply = self.rfile.read(int(self.headers.get("Content-Length", 0))), {}
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        is_down = self.server.is_down(self.path)
        if not is_down and self.path == "/graphql":
            request = json.loads(body)
            reply = {"data": self.server.graphql(request["query"], request.get("variables") or {})}
        elif not is_down and self.path.endswith("/file_stream"):
            self.server.file_stream(self.path.split("/")[-2], json.loads(body))
        self.send_response(503 if is_down else 200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_PUT = do_POST

    def log_message(self, *arguments):
        pass
