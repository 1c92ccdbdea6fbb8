"""A scripted Messages API on the loopback interface.

    with ModelServer(lambda request: "a reply") as server:
        monkeypatch.setenv("ANTHROPIC_API_KEY", server.key)
        ...  # with server.url as the base URL

`answer` returns text or one of the faults below. It may block; requests are served concurrently.
"""

import base64
import json
import re
import secrets
import select
import struct
import threading
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import accumulate
from urllib.parse import unquote

from engine.model.provider import Usage
from tests.support.model_rules import MODELS, all_blocks, blocks_of, mistakes_in

THINKING = "The reply needs some thought first."
SHORTEST_CACHED = 512  # tokens
_PIECE = 24  # characters in an event
_ROUTES = {
    "anthropic": r"/v1/messages()",
    "bedrock": r"/model/(?:\w+\.)*(.+)/invoke-with-response-stream",
    "vertex": r"/v1/projects/.+/publishers/anthropic/models/(.+):streamRawPredict",
}
_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def tokens(text):
    return -(-len(text) // 4)


@dataclass
class HttpError:
    status: int
    message: str = "Something went wrong"
    retry_after: object = None
    code: str | None = None

    def body(self):
        error = {"type": _ERROR_TYPES.get(self.status, "api_error"), "message": self.message}
        details = {"details": {"error_code": self.code}} if self.code else {}
        return {"type": "error", "error": error | details}


@dataclass
class SpendLimit(HttpError):  # noqa: N818 (not an exception)
    status: int = 429
    message: str = "This organization may make no more requests this month"
    code: str = "enforced_spend_limit_reached"


@dataclass
class ContextOverflow(HttpError):  # noqa: N818 (not an exception)
    status: int = 400
    message: str = "prompt is too long: 1000001 tokens > 1000000 maximum"


@dataclass
class Page:
    """Any body at all, as from a proxy or the wrong server."""

    status: int = 200
    text: str = "<html><head><title>Welcome</title></head><body>It works</body></html>"
    content_type: str = "text/html"


@dataclass
class EmptyBody(Page):
    text: str = ""
    content_type: str = "text/event-stream"


@dataclass
class Stops:
    text: str = ""
    reason: str = "end_turn"


@dataclass
class CutOff(Stops):
    """Billed for all of `max_tokens`."""

    reason: str = "max_tokens"


@dataclass
class Refusal(Stops):
    reason: str = "refusal"
    category: str | None = "frontier_llm"


@dataclass
class Overload(Stops):
    """An error event follows the text."""

    error: HttpError = field(default_factory=lambda: HttpError(529, "Overloaded"))


@dataclass
class EndsEarly(Stops):
    """The body ends after the text: in good order, or with the connection dropped."""

    dropped: bool = False


@dataclass
class Hold:
    """Streams `text`, sets `reached`, waits for `release`, and then streams `rest`."""

    text: str = ""
    release: threading.Event = field(default_factory=threading.Event)
    rest: str = ""
    reached: threading.Event = field(default_factory=threading.Event)
    hung_up: threading.Event = field(default_factory=threading.Event)  # the client went away
    reason: str = "end_turn"


@dataclass
class Request:
    body: dict
    headers: dict
    rejection: str | None = None  # if so, `answer` never saw it

    @property
    def model(self):
        return self.body.get("model")

    @property
    def system(self):
        return "\n\n".join(block["text"] for block in blocks_of(self.body.get("system", [])))

    @property
    def turn(self):
        blocks = blocks_of(self.body["messages"][-1]["content"])
        return "\n\n".join(block["text"] for block in blocks)


@dataclass
class Bill:
    """It grows while its reply is streamed."""

    model: str
    usage: Usage


class ModelServer:
    def __init__(self, answer, models=MODELS):
        self.answer, self.models = answer, models
        self.key = f"test-key-{secrets.token_hex(12)}"
        self.requests, self.billed, self.failures = [], [], []
        self.closing = threading.Event()
        self.cache, self._lock = set(), threading.Lock()

    def __enter__(self):
        self._http = _Http(("127.0.0.1", 0), _Handler)
        self._http.script = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()
        if self.failures:
            raise self.failures[0]

    def respond(self, request):
        self.requests.append(request)
        if error := self._rejection(request):
            request.rejection = error.message
            return error
        try:
            answer = self.answer(request)
        except BaseException as failure:  # noqa: BLE001 (raised again in the test's own thread)
            self.failures.append(failure)
            return HttpError(400, f"The test's script failed: {failure!r}")
        answer = Stops(answer) if isinstance(answer, str) else answer
        room = 4 * (request.body["max_tokens"] - tokens(THINKING))
        too_long = isinstance(answer, Stops) and len(answer.text) > room
        return CutOff(answer.text[:room]) if too_long else answer

    def _rejection(self, request):
        offered = request.headers.get("x-api-key") or request.headers.get("authorization", "")
        if offered.removeprefix("Bearer ") != self.key:
            return HttpError(401, "invalid x-api-key")
        if request.model not in self.models:
            return HttpError(404, f"model: {request.model}")
        mistake = next(mistakes_in(request.body), None)
        return HttpError(400, mistake) if mistake else None

    def open_bill(self, request, asked):
        """A prefix is cached when a reply begins. `asked` is the cache that the request found."""
        blocks = all_blocks(request.body)
        texts = [block["text"] for block in blocks]
        sizes = list(accumulate(map(tokens, texts)))
        marked = {
            (request.model, *texts[: at + 1]): sizes[at]
            for at, block in enumerate(blocks)
            if "cache_control" in block and sizes[at] >= SHORTEST_CACHED
        }
        cached = max(marked.values(), default=0)
        hits = (size for at, size in enumerate(sizes) if (request.model, *texts[: at + 1]) in asked)
        read = max((size for size in hits if size <= cached), default=0)
        bill = Bill(request.model, Usage(sizes[-1] - cached, 1, cached - read, read))
        with self._lock:
            self.cache = self.cache | set(marked)
            self.billed.append(bill)
        return bill


class _Http(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        self.close_connection = True
        with suppress(ConnectionError, json.JSONDecodeError):  # the client may go at any time
            self._serve(json.loads(self.rfile.read(int(self.headers["content-length"]))))

    def _serve(self, body):
        script, path = self.server.script, unquote(self.path)
        routes = ((name, re.fullmatch(route, path)) for name, route in _ROUTES.items())
        self.route, found = next((pair for pair in routes if pair[1]), (None, None))
        if not found:
            return self._send(404, json.dumps(HttpError(404, "Not found").body()))
        if found[1]:
            del body["anthropic_version"]
            body |= {"model": found[1], "stream": True}
        request = Request(body, {name.lower(): value for name, value in self.headers.items()})
        cache, answer = script.cache, script.respond(request)
        if isinstance(answer, HttpError):
            return self._send(answer.status, json.dumps(answer.body()), wait=answer.retry_after)
        if isinstance(answer, Page):
            return self._send(answer.status, answer.text, answer.content_type)
        if not body.get("stream"):
            return self._send(501, json.dumps(HttpError(501, "This server only streams").body()))
        return self._stream(request, answer, script.open_bill(request, cache))

    def _send(self, status, text, content_type="application/json", wait=None):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(text.encode())))
        if wait is not None:
            self.send_header("retry-after", str(wait))
        self.end_headers()
        self.wfile.write(text.encode())

    def _stream(self, request, answer, bill):
        self._begin(request, bill)
        self._text(answer.text, bill)
        if isinstance(answer, Hold):
            self._wait(answer)
            self._text(answer.rest, bill, len(answer.text))
        if isinstance(answer, Overload):
            self._event("error", error=answer.error.body()["error"])
        elif not isinstance(answer, EndsEarly):
            self._end(request, answer, bill)
        if not getattr(answer, "dropped", False):
            self._chunk(b"")

    def _begin(self, request, bill):
        self.send_response(200)
        aws = self.route == "bedrock"
        kind = "application/vnd.amazon.eventstream" if aws else "text/event-stream"
        self.send_header("content-type", kind)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        names = "input", "output", "cache_creation_input", "cache_read_input"
        usage = {f"{name}_tokens": count for name, count in zip(names, bill.usage, strict=True)}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "content": []}
        self._event("message_start", message=message | {"model": request.model, "usage": usage})
        thinking = {"type": "thinking", "thinking": "", "signature": ""}
        self._event("content_block_start", index=0, content_block=thinking)
        self._event("ping")
        for kind, value in ("thinking", THINKING), ("signature", "c2lnbmVk"):
            self._event(
                "content_block_delta", index=0, delta={"type": f"{kind}_delta", kind: value}
            )
        self._event("content_block_stop", index=0)
        bill.usage = bill.usage._replace(output=tokens(THINKING))
        self._event("content_block_start", index=1, content_block={"type": "text", "text": ""})

    def _text(self, text, bill, before=0):
        for at in range(0, len(text), _PIECE):
            piece = text[at : at + _PIECE]
            written = -(-(before + at + len(piece)) // 4)
            bill.usage = bill.usage._replace(output=tokens(THINKING) + written)
            self._event("content_block_delta", index=1, delta={"type": "text_delta", "text": piece})

    def _wait(self, hold):
        hold.reached.set()
        while not hold.release.wait(0.01):
            if select.select([self.connection], [], [], 0)[0]:
                hold.hung_up.set()
                raise ConnectionAbortedError
            if self.server.script.closing.is_set():
                raise ConnectionAbortedError

    def _end(self, request, answer, bill):
        if isinstance(answer, CutOff):
            bill.usage = bill.usage._replace(output=request.body["max_tokens"])
        delta = {"stop_reason": answer.reason, "stop_sequence": None}
        if isinstance(answer, Refusal):
            delta["stop_details"] = {"type": "refusal", "category": answer.category}
        self._event("content_block_stop", index=1)
        self._event("message_delta", delta=delta, usage={"output_tokens": bill.usage.output})
        self._event("message_stop")

    def _event(self, kind, **fields):
        data = json.dumps({"type": kind, **fields})
        sse = f"event: {kind}\ndata: {data}\n\n".encode()
        self._chunk(_aws_frame(data) if self.route == "bedrock" else sse)

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


def _aws_frame(data):
    """Bedrock wraps each event in a binary frame with two checksums."""
    payload = json.dumps({"bytes": base64.b64encode(data.encode()).decode()}).encode()
    headers = b"".join(
        bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
        for name, value in ((b":event-type", b"chunk"), (b":message-type", b"event"))
    )
    frame = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame += struct.pack(">I", zlib.crc32(frame)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))
