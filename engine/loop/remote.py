"""An evaluator in a process of its own, seen from the engine. `host.py` is the other side.

There a signal can break into its work and no other's, and no other's Python delays its clock.
"""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Pipe
from typing import Any

from engine.confine.process import describe_exit
from engine.errors import MachineError
from engine.evaluate.results import Limit

# -P, because the repository may have an `engine` of its own.
_HOST = (sys.executable, "-P", "-m", "engine.loop.host")
_TICK_SECONDS = 0.05
_CLOSE_SECONDS = 30  # for the driver to let go, and for a job to be cancelled


class RemoteEvaluator:
    """Once opened, it has the methods of the evaluator that it stands for. Use it on one thread."""

    def __init__(self, check: Callable[[], None]) -> None:
        """`check` is called during every wait. If it raises, all that is left to do is to close."""
        self._check = check
        self._limit: Limit | None = None
        self._pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [*_HOST, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,  # ctrl+c is for the engine, which then closes it
            )

    def open(self, opener: Callable[[], object]) -> None:
        """`opener` is pickled."""
        self.key, self.target = self._ask(opener)

    @property
    def limit(self) -> Limit | None:
        return self._limit

    @limit.setter
    def limit(self, limit: Limit | None) -> None:
        if limit != self._limit:
            self._call("__setattr__", "limit", limit)
            self._limit = limit

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, method)

    def close(self) -> None:
        with self._pipe:
            try:
                self._pipe.send_bytes(b"")
                self._process.wait(_CLOSE_SECONDS)
            except (ConnectionError, subprocess.TimeoutExpired):
                self._process.kill()  # its guard clears up after it
                self._process.wait()

    def _call(self, method: str, *arguments: object, **named: object) -> Any:
        return self._ask((method, arguments, named))

    def _ask(self, order: object) -> Any:
        try:
            self._pipe.send(order)
            while not self._pipe.poll(_TICK_SECONDS):
                self._check()
            result, trouble = self._pipe.recv()
        except (EOFError, ConnectionError):
            raise MachineError(
                f"its process {describe_exit(self._process.wait())}",
                "If memory ran out, `cuco resume --parallel N` runs fewer at once.",
            ) from None
        if trouble:
            raise _rebuilt(*trouble)
        return result


def _rebuilt(kind: type[Exception], args: tuple[object, ...], fields: dict[str, Any]) -> Exception:
    """Pickle would pass `args` to the constructor, and ours take other arguments."""
    error = kind.__new__(kind)
    error.args = args
    vars(error).update(fields)
    return error
