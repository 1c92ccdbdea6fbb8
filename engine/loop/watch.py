"""Keeps up with a person's steering while the engine is busy, and cuts its work short."""

import signal
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import TypeVar

from engine.loop.inbox import Inbox
from engine.loop.planner import Planner
from engine.store.store import Store

T = TypeVar("T")

_TICK_SECONDS = 0.1
_INSIST_SECONDS = 1


class Interruption(BaseException):
    """A pause, a stop or a veto has cancelled the work in hand."""


class Watch:
    def __init__(self, store: Store, planner: Planner, inbox: Inbox) -> None:
        self._store, self._planner, self._inbox = store, planner, inbox
        self._version: int | None = store.db.version()
        self._is_armed = False
        signal.signal(signal.SIGUSR1, self._on_signal)

    def catch_up(self, number: int | None = None) -> None:
        """Raises Interruption if the engine is to end, or candidate `number` has been vetoed."""
        self._version = self._store.db.version()
        if self._store.controls().halt or (number and self._store.candidate(number).is_vetoed):
            raise Interruption
        self._inbox.take()
        self._planner.plan()
        if self._store.controls().halt:  # the planner's own, which is no news on this connection
            raise Interruption

    def wait_for_news(self) -> None:
        while not self.has_news():
            time.sleep(_TICK_SECONDS)

    def during(self, work: Callable[[], T], number: int | None = None) -> T:
        """`work` runs on this thread, the main one, where a signal can break into any wait. It must
        leave the store alone, which meanwhile belongs to a thread that watches it."""
        done, trouble = threading.Event(), list[BaseException]()
        watcher = threading.Thread(target=self._watch, args=(done, number, trouble))
        watcher.start()
        try:
            return self._interruptibly(work)
        except Interruption:
            raise trouble[0] from None
        finally:
            self._is_armed = False
            done.set()
            watcher.join()

    def _interruptibly(self, work: Callable[[], T]) -> T:
        try:
            self._is_armed = True
            return work()
        finally:
            self._is_armed = False

    def _watch(
        self, done: threading.Event, number: int | None, trouble: list[BaseException]
    ) -> None:
        try:
            while not done.wait(_TICK_SECONDS):
                if self.has_news():
                    self.catch_up(number)
        except BaseException as error:  # noqa: BLE001 (the main thread raises it)
            trouble.append(error)
            self._version = None  # if the work ends first, the next must still hear of it
            while not done.is_set():  # a finaliser, for one, swallows what is raised in it
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)
                done.wait(_INSIST_SECONDS)

    def has_news(self) -> bool:
        return self._store.db.version() != self._version or self._inbox.is_due()

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self._is_armed:
            raise Interruption
