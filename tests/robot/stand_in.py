"""A loopback server that answers as Traycast does, or as a test tells it to."""

import hashlib
import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    path: str
    query: dict
    authorization: str
    body: bytes
    client_port: int


@dataclass
class StandIn:
    url: str = ""
    requests: list = field(default_factory=list)
    answer: object = None
    """Request -> (status, body, headers), or None to hang up."""


def problem(status, detail="no", headers=None, **more):
    return (
        status,
        {"type": "urn:traycast:problem:test", "status": status, "detail": detail, **more},
        headers or {},
    )


def as_traycast(request):
    if request.path.endswith("/frames"):
        return 202, {"sha256": hashlib.sha256(request.body).hexdigest(), "status": "queued"}, {}
    rows = json.loads(request.body)
    errors = [{"row": n, "detail": "too hot"} for n, row in enumerate(rows) if row["temp_c"] > 80]
    counts = {"inserted": len(rows) - len(errors), "duplicates": 0}
    return problem(422, errors=errors, **counts) if errors else (200, counts, {})


@contextmanager
def serve():
    stand_in = StandIn(answer=as_traycast)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            target = urlsplit(self.path)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            query = dict(parse_qsl(target.query))
            request = Request(target.path, query, self.headers["Authorization"], body, self.client_address[1])
            stand_in.requests.append(request)
            answer = stand_in.answer(request)
            if answer is None:
                self.close_connection = True
                return
            status, content, headers = answer
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        stand_in.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield stand_in
        finally:
            server.shutdown()
