"""An OpenAI-compatible server on loopback whose replies come from a function."""

import json
import sys
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL = "scripted"


@dataclass(frozen=True)
class ChatRequest:
    schema_name: str  # The name of the reply schema; empty for a health check.
    system: str
    user: str
    body: dict
    authorization: str

    @property
    def text(self):
        return f"{self.system}\n{self.user}"


@dataclass(frozen=True)
class RawReply:
    """A reply given as raw `content`, `finish_reason` and HTTP `status`, instead of a JSON object."""

    content: str | None = ""
    finish_reason: str = "stop"
    status: int = 200


@dataclass
class ScriptedServer:
    script: object
    url: str = ""
    key: str = ""
    requests_received: list = field(default_factory=list)
    answers_probe: bool = True  # False passes the request of `probe_endpoint` to `script`

    @property
    def table(self):
        return f'{{ url = "{self.url}", name = "{MODEL}" }}'

    def get_requests(self, schema_name):
        """Return the received requests whose reply schema is `schema_name`."""
        return [request for request in self.requests_received if request.schema_name == schema_name]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _is_unauthorized(self):
        return self.server.state.key and self.headers["authorization"] != f"Bearer {self.server.state.key}"

    def do_GET(self):
        if self._is_unauthorized():
            return self._send(401, {})
        return self._send(200, {"object": "list", "data": [{"id": MODEL, "object": "model"}]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self._is_unauthorized():
            return self._send(401, {})
        if body["model"] != MODEL:
            return self._send(404, {"error": {"message": "no such model"}})
        schema_name = body.get("response_format", {}).get("json_schema", {}).get("name", "")
        messages = body["messages"]
        request = ChatRequest(
            schema_name, messages[0]["content"], messages[-1]["content"], body, self.headers["authorization"]
        )
        if schema_name == "ProbeReply" and self.server.state.answers_probe:
            reply = {"ready": True}
        else:
            self.server.state.requests_received.append(request)
            reply = self.server.state.script(request)
        raw = reply if isinstance(reply, RawReply) else RawReply(json.dumps(reply))
        if raw.status != 200:
            return self._send(raw.status, {"error": {"message": raw.content}})
        choice = {
            "index": 0,
            "finish_reason": raw.finish_reason,
            "message": {"role": "assistant", "content": raw.content},
        }
        usage = {"prompt_tokens": len(request.text) // 4, "completion_tokens": len(raw.content or "") // 4}
        return self._send(200, {"id": "1", "object": "chat.completion", "choices": [choice], "usage": usage})

    def _send(self, status, document):
        content = json.dumps(document).encode()
        with suppress(ConnectionError):  # the client timed out, or was killed
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(content)))
            self.send_header("retry-after-ms", "10")
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


class _HttpServer(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


@contextmanager
def run_scripted_llm(script, key=""):
    """Yield a ScriptedServer. `script` takes a ChatRequest and returns a JSON object or a RawReply."""
    with _HttpServer(("127.0.0.1", 0), _Handler) as http_server:
        http_server.state = ScriptedServer(script, f"http://127.0.0.1:{http_server.server_port}/v1", key)
        threading.Thread(target=http_server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield http_server.state
        finally:
            http_server.shutdown()
