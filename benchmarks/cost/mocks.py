"""Loopback models that answer at once. Each edit gives one constant a new value."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from engine.space.readback import stated_directive
from tests.support.model_server import Request

_CONSTANT = re.compile(r"^constexpr int kSortThreads = \d+;$", re.MULTILINE)
_VALUES = count(1000)


def edit(prompt: str) -> str:
    """The program to change is the last in the prompt."""
    old, new = _CONSTANT.findall(prompt)[-1], f"constexpr int kSortThreads = {next(_VALUES)};"
    return f"<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE"


def answer_cuco(request: Request) -> str:
    if "# Your task: write the code" in request.turn:
        return edit(_parent(request))
    if "# Your task: state a directive" in request.turn:
        directive = stated_directive(_parent(request))
        assert directive is not None
        return json.dumps({"directive": directive.values(), "rationale": "Another block size."})
    return json.dumps({"digest": "Sizes.", "scratchpad": "None.", "recommendations": ["More."]})


def _parent(request: Request) -> str:
    text = f"{request.system}\n{request.turn}"
    return text.partition("# The program to change: #")[2].partition("</source>")[0]


class _Completions(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_: object) -> None:
        pass

    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        message = {"role": "assistant", "content": edit(asked["messages"][-1]["content"])}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        body = json.dumps({"id": "1", "model": asked["model"], "choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def chat_completions() -> Iterator[int]:
    """Serves the API that OpenEvolve calls. Yields its port."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Completions) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
