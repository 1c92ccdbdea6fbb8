"""The process that holds one slot's evaluator, and does what `remote.py` asks of it."""

import os
import pickle
import signal
import sys
import threading
import time
import traceback
from contextlib import ExitStack, closing, suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue
from types import FrameType
from typing import Any

from engine.confine.guard import guarded
from engine.errors import CucoError
from engine.evaluate.results import RejectedError

_INSIST_SECONDS = 1


class _Closing(BaseException):
    """The engine wants no more of it."""


class _Host:
    """The evaluator works on the main thread, where a signal can break into any wait."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe, self._orders = pipe, SimpleQueue[bytes]()
        self._is_armed = False
        signal.signal(signal.SIGUSR1, self._on_signal)

    def run(self) -> None:
        with guarded(), ExitStack() as opened, suppress(_Closing):
            try:
                self._is_armed = True
                threading.Thread(target=self._listen, daemon=True).start()
                self._serve(opened)
            finally:
                self._is_armed = False

    def _serve(self, opened: ExitStack) -> None:
        evaluator = None
        while True:
            try:
                order: Any = pickle.loads(self._orders.get())
                if evaluator is None:
                    evaluator = opened.enter_context(closing(order()))
                    result = evaluator.key, evaluator.target
                else:
                    method, arguments, named = order
                    result = getattr(evaluator, method)(*arguments, **named)
                self._pipe.send((result, None))
            except Exception as error:  # noqa: BLE001 (the engine raises it)
                self._pipe.send((None, _taken_apart(error)))

    def _listen(self) -> None:
        try:
            while order := self._pipe.recv_bytes():  # an empty one says to close
                self._orders.put(order)
        except (EOFError, ConnectionError):
            os._exit(1)  # The engine was killed. It ends as that did, so a resume finds the same.
        while self._is_armed:  # a finaliser, for one, swallows what is raised in it
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)
            time.sleep(_INSIST_SECONDS)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self._is_armed:
            raise _Closing


def _taken_apart(error: Exception) -> tuple[type[Exception], tuple[object, ...], dict[str, Any]]:
    if not isinstance(error, CucoError | RejectedError):
        error.add_note("".join(traceback.format_exception(error)))
    if isinstance(error, OSError):  # its file's name is in neither
        return OSError, (str(error),), vars(error)
    return type(error), error.args, vars(error)


if __name__ == "__main__":
    _Host(Connection(int(sys.argv[1]))).run()
