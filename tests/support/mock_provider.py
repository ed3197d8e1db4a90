"""A loopback HTTP server with full control of status, headers and body."""

import json
import threading
from collections.abc import Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: Mapping[str, str]
    body: dict

    @property
    def prompt(self):
        return "".join(message["content"] for message in self.body.get("messages", ()))


def create_completion(content='{"good": true}', prompt_tokens=10, finish_reason="stop"):
    choice = {"message": {"content": content}, "finish_reason": finish_reason}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 5}}


@contextmanager
def serve_http(respond):
    """`respond` takes a `Request` and returns (status, JSON value or bytes) or (status, body, headers)."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def handle_request(self):
            content = self.rfile.read(int(self.headers.get("content-length", 0)))
            requests.append(request := Request(self.command, self.path, self.headers, json.loads(content or "{}")))
            status, body, headers = (*respond(request), {})[:3]
            payload = body if isinstance(body, bytes) else json.dumps(body).encode()
            with suppress(ConnectionError):  # the client timed out
                self.send_response(status)
                for name, value in {"content-length": str(len(payload)), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(payload)

        do_GET = do_HEAD = do_POST = handle_request

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        origin = f"http://127.0.0.1:{server.server_port}"
        try:
            yield SimpleNamespace(origin=origin, url=f"{origin}/v1", requests=requests)
        finally:
            server.shutdown()
