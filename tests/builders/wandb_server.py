"""As much of a W&B server, on loopback, as the real client needs to log, resume and read back runs."""

import gzip
import json
import threading
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "0123456789abcdef0123456789abcdef01234567"

_PROJECT = {"id": "p", "name": "hardpan", "entity": {"id": "e", "name": "team"}}
_VIEWER = {"id": "u", "entity": "team", "username": "user", "email": "", "flags": "{}", "teams": {"edges": []}}


class WandbServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.history = defaultdict(list)  # rows, by run id
        self.exit_codes = {}
        self.names = {}  # the display name and the group, by run id
        self.answering = threading.Event()
        self.answering.set()

    def handle_error(self, request, client_address):
        """Clients that gave up waiting have closed their connections."""

    def answer(self, query, variables):
        name = variables.get("name") or variables.get("run") or variables.get("runName")
        rows = self.history.get(name)
        if "upsertBucket" in query:
            self.history.setdefault(name, [])
            self.names.setdefault(name, (variables.get("displayName"), variables.get("groupName")))
            return {"upsertBucket": {"bucket": {"id": name, "name": name, "project": _PROJECT}, "inserted": not rows}}
        if "RunResumeStatus" in query:
            return {"model": _PROJECT | {"bucket": _resume_status(name, rows) if rows else None}}
        if "createRunFiles" in query:
            files = [{"name": file, "uploadUrl": f"{self.url}/upload"} for file in variables["files"]]
            return {"createRunFiles": {"runID": name, "uploadHeaders": [], "files": files}}
        if "viewer" in query:
            return {"viewer": _VIEWER}
        if "project(" in query:
            return {"project": {"run": _stored_run(name, rows, variables) if rows else None}}
        return {}

    def receive(self, run_id, message):
        for line in message.get("files", {}).get("wandb-history.jsonl", {}).get("content", []):
            self.history[run_id].append(json.loads(line))
        if message.get("complete"):
            self.exit_codes[run_id] = message["exitcode"]


def _resume_status(name, rows):
    counts = {"historyLineCount": len(rows), "logLineCount": 0, "eventsLineCount": 0}
    tails = {"historyTail": json.dumps([json.dumps(rows[-1])]), "eventsTail": "[]"}
    return (
        {"id": name, "name": name, "summaryMetrics": "{}", "config": "{}", "wandbConfig": '{"t": 1}'} | counts | tails
    )


def _stored_run(name, rows, variables):
    wanted = range(variables.get("minStep", 0), variables.get("maxStep", 0))
    return {
        # W&B's word for any run that did not say goodbye, such as one that reached its time limit.
        **{"id": name, "name": name, "state": "crashed", "tags": [], "sweepName": None},
        **{"config": "{}", "summaryMetrics": "{}", "systemMetrics": "{}"},
        "historyKeys": {"lastStep": rows[-1]["_step"]},
        "parquetHistory": {"parquetUrls": [], "liveData": [{"_step": row["_step"]} for row in rows]},
        "history": [json.dumps(row) for row in rows if row["_step"] in wanted],
    }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.answering.wait()
        if self.headers.get("content-encoding") == "gzip":
            body = gzip.decompress(body)
        reply = {}
        if self.path == "/graphql":
            request = json.loads(body)
            reply = {"data": self.server.answer(request["query"], request.get("variables") or {})}
        elif self.path.endswith("/file_stream"):
            self.server.receive(self.path.split("/")[-2], json.loads(body))
        encoded = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(encoded)))
        self.end_headers()
        self.wfile.write(encoded)

    do_PUT = do_POST

    def log_message(self, *arguments):
        pass


@contextmanager
def wandb_server(monkeypatch, home):
    """Serve W&B, and point this process and its children at it and at an empty home. Nobody is logged in yet."""
    server = WandbServer()
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
    for name in ("MODE", "API_KEY", "IDENTITY_TOKEN_FILE", "ENTITY", "PROJECT"):
        monkeypatch.delenv(f"WANDB_{name}", raising=False)
    for name in ("CONFIG_DIR", "CACHE_DIR", "DATA_DIR"):
        monkeypatch.setenv(f"WANDB_{name}", str(home / name.lower()))
    monkeypatch.setenv("NETRC", str(home / "netrc"))
    monkeypatch.setenv("WANDB_BASE_URL", server.url)
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    try:
        yield server
    finally:
        server.answering.set()
        server.shutdown()
        server.server_close()
