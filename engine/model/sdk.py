"""Asks through the anthropic SDK: the API, Bedrock, Vertex, or a compatible server."""

import queue
import re
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

from engine.config import ModelSettings
from engine.limits import MAX_REPLY, MAX_RESPONSE_BYTES, in_units
from engine.model.clients import Client, make_client
from engine.model.faults import CHECK_URL, TRY_LATER, explain
from engine.model.provider import ModelError, Prompt, Reply, Stop, Trouble
from engine.model.scrub import Scrubber, Transcript
from engine.model.wire import Events, request_for

if TYPE_CHECKING:
    import httpx2

_PULSE_SECONDS = 0.5
_SECRET_HEADER = re.compile(r"authorization|.*-(key|token|secret)")
_NOT_A_STREAM = re.compile(r"html|application/json")


class SdkProvider:
    caches = True

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._scrubber = Scrubber()
        self._client: Client | None = None
        self._making = threading.Lock()
        self._calls: set[_Call] = set()
        self._lock = threading.Lock()
        self._closed = False

    def ask(self, model: str, prompt: Prompt, on_text: Callable[[str], None]) -> Reply:
        client = self._connect(model)
        call = _Call(client, request_for(self._settings, model, prompt))
        with self._lock:
            if self._closed:
                raise ModelError(Trouble.OUTAGE, "The call was cancelled")
            self._calls.add(call)
        try:
            call.start()
            return self._listen(call, model, Transcript(self._scrubber, on_text))
        finally:
            call.hang_up()
            with self._lock:
                self._calls.discard(call)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for call in self._calls:
                call.hang_up()

    def _connect(self, model: str) -> Client:
        with self._making:
            try:
                self._client = self._client or make_client(
                    self._settings, self._on_request, _on_response
                )
            except ModelError:
                raise
            except Exception as error:  # noqa: BLE001 (each cloud's library has errors of its own)
                raise explain(error, self._settings.provider, model, self._scrubber) from None
            return self._client

    def _on_request(self, request: "httpx2.Request") -> None:
        """A cloud's tokens are made on the way, and are first seen here."""
        for name, value in request.headers.items():
            if _SECRET_HEADER.fullmatch(name):
                self._scrubber.add(value.removeprefix("Bearer "))
        if isinstance(call := threading.current_thread(), _Call):
            request.extensions["trace"] = call.trace

    def _listen(self, call: "_Call", model: str, transcript: Transcript) -> Reply:
        events, seconds = Events(), self._settings.reply_timeout
        deadline = time.monotonic() + seconds
        while not events.stop_reason:
            if (left := deadline - time.monotonic()) <= 0:
                cause = f"No whole reply came in {seconds:g} seconds"
                remedy = "If the model is slow, raise `reply_timeout` or lower `effort` in [model]."
                raise self._failure(ModelError(Trouble.OUTAGE, cause, remedy), call, events, model)
            try:
                news = call.news.get(timeout=min(left, _PULSE_SECONDS))
            except queue.Empty:
                if events.begun:  # thinking can be silent for minutes
                    transcript.add("")
                continue
            if isinstance(news, Exception):
                raise self._failure(news, call, events, model) from None
            transcript.add(events.take(news))
            if transcript.overflows:
                detail = f"the server sent more than {MAX_REPLY:,} characters"
                return Reply(transcript.finish(), Stop.CUT_OFF, detail=detail)
        stop, detail = events.outcome()
        return Reply(transcript.finish(), stop, events.usage, self._scrubber.excerpt(detail))

    def _failure(self, error: Exception, call: "_Call", events: Events, model: str) -> ModelError:
        from anthropic import APIConnectionError, APIStatusError

        call.hang_up()  # first, so that `sent` cannot change any more
        if isinstance(error, ModelError):
            failure = error
        elif call.sent and not isinstance(error, APIStatusError | APIConnectionError):
            cause = self._scrubber.excerpt(f"The reply could not be read: {error}")
            failure = ModelError(Trouble.OUTAGE, cause, TRY_LATER)
        else:
            failure = explain(error, self._settings.provider, model, self._scrubber)
        turned_down = isinstance(error, APIStatusError) or failure.trouble == Trouble.FATAL
        failure.may_be_billed |= events.begun or (call.sent and not turned_down)
        failure.usage = events.usage
        return failure


def _on_response(response: "httpx2.Response") -> None:
    """The SDK would keep all of an error's body, or of one line, however long it went on."""
    import httpx2

    class Bounded(httpx2.SyncByteStream):
        def __iter__(self) -> Iterator[bytes]:
            size = 0
            for chunk in body:
                if (size := size + len(chunk)) > MAX_RESPONSE_BYTES:
                    cause = f"The server sent over {in_units(MAX_RESPONSE_BYTES)} for one reply"
                    raise ModelError(Trouble.FATAL, cause, CHECK_URL, may_be_billed=True)
                yield chunk

        def close(self) -> None:
            body.close()

    body, response.stream = cast(httpx2.SyncByteStream, response.stream), Bounded()


class _Call(threading.Thread):
    """The SDK blocks in ways that nothing can interrupt, so it runs in a thread of its own."""

    def __init__(self, client: Client, request: dict[str, Any]) -> None:
        super().__init__(name="model call", daemon=True)
        self.news: queue.SimpleQueue[dict[str, Any] | Exception] = queue.SimpleQueue()
        self.sent = False
        self._client, self._request = client, request
        self._socket: socket.socket | None = None
        self._guard = threading.Lock()
        self._over = False

    def run(self) -> None:
        try:
            with self._client.messages.create(**self._request, stream=True) as stream:
                if found := _NOT_A_STREAM.search(stream.response.headers.get("content-type", "")):
                    kind = "a web page" if found[0] == "html" else "JSON"
                    cause = f"The server answered with {kind}, not with a stream of events"
                    raise ModelError(Trouble.FATAL, cause, CHECK_URL)
                for event in stream:
                    self.news.put(event.to_dict(warnings=False))
            raise ModelError(Trouble.OUTAGE, "The reply ended before it was whole", TRY_LATER)
        except Exception as error:  # noqa: BLE001 (the asking thread explains it)
            self.news.put(error)

    def trace(self, step: str, facts: dict[str, Any]) -> None:
        """The HTTP library reports each step of the request here."""
        with self._guard:
            if step.endswith("connect_tcp.complete") and not self._over:
                # A copy, because TLS takes the original over.
                self._socket = facts["return_value"].get_extra_info("socket").dup()
            elif step.endswith("send_request_body.started"):
                if self._over:
                    raise ConnectionAbortedError
                # To open a tunnel through a proxy is not yet to send the prompt.
                self.sent = facts["request"].method != b"CONNECT"

    def hang_up(self) -> None:
        """Shutting the socket wakes the thread, and tells the server to stop writing."""
        self.news.put(ModelError(Trouble.OUTAGE, "The call was cancelled"))
        with self._guard:
            self._over = True
            if self._socket:
                with self._socket, suppress(OSError):
                    self._socket.shutdown(socket.SHUT_RDWR)
                self._socket = None
