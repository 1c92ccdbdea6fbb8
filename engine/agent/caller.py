"""Sends the calls that are due, beside the builds and the GPU's work."""

import signal
import sqlite3
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

from engine.agent.flight import Flight
from engine.agent.requests import is_wanted
from engine.errors import CucoError
from engine.model.provider import Provider
from engine.model.providers import open_provider
from engine.storage import disk_remedy
from engine.store.calls import CallState, Health
from engine.store.records import State
from engine.store.store import Store

_TICK_SECONDS = 0.05
_LANDING_SECONDS = 1


@contextmanager
def calling(store: Store) -> Iterator[None]:
    """A call is made only within the block."""
    with store.transaction():
        store.calls.write_off()
        store.calls.set_health(Health())
    if not store.model_settings().models:
        yield
        return
    caller = _Caller(store.path)
    thread = caller.start(caller.run)
    try:
        yield
    except KeyboardInterrupt:
        if caller.trouble:
            raise caller.trouble from None
        raise
    finally:
        caller.ended.set()
        thread.join()


class _Caller:
    """Each of its threads has its own connection, so the engine hears of them as of a person."""

    def __init__(self, path: Path) -> None:
        self._path, self.ended = path, threading.Event()
        self.trouble: Exception | None = None
        self._has_broken_in = threading.Lock()
        self._flights: dict[Flight, threading.Thread] = {}
        self._warm: set[str] = set()  # models that have the stable part in their cache

    def run(self) -> None:
        with closing(Store(self._path)) as self._store:
            self._settings = self._store.model_settings()
            try:
                while not self.ended.wait(_TICK_SECONDS):
                    self._tick()
            finally:
                self._land()

    def start(self, work: Callable[[], None]) -> threading.Thread:
        thread = threading.Thread(target=self._reporting, args=[work], daemon=True)
        thread.start()
        return thread

    @cached_property
    def _provider(self) -> Provider:
        return open_provider(self._settings, self._store.root)

    def _tick(self) -> None:
        store = self._store
        self._warm |= {each.call.model for each in self._flights if each.has_begun}
        self._flights = {each: t for each, t in self._flights.items() if t.is_alive()}
        calls, health = {call.id: call for call in store.calls.open()}, store.calls.health()
        for flight in self._flights:
            if (call := calls.pop(flight.call.id, None)) is None or not is_wanted(store, call):
                flight.cancelled.set()
        if time.time() < health.retry_at:
            return
        room = 1 if health.outage else self._settings.parallel
        for call in (call for call in calls.values() if call.state is CallState.DUE):
            is_ready = len(self._flights) < room and not self._is_warming(call.model)
            if is_ready and not store.controls().halt:
                flight = Flight(self._path, call, self._provider)
                self._flights[flight] = self.start(flight.fly)

    def _is_warming(self, model: str) -> bool:
        """Calls sent before the first has begun its reply would each pay to fill the cache."""
        is_first_out = any(each.call.model == model for each in self._flights)
        return is_first_out and model not in self._warm and self._provider.caches

    def _land(self) -> None:
        for flight in self._flights:
            flight.cancelled.set()
        if "_provider" in vars(self):
            self._provider.close()
        deadline = time.monotonic() + _LANDING_SECONDS
        for thread in self._flights.values():
            thread.join(max(0, deadline - time.monotonic()))

    def _reporting(self, work: Callable[[], None]) -> None:
        """Else the engine would wait for ever for a call that no one is making."""
        try:
            work()
        except Exception as error:  # noqa: BLE001 (it ends the session)
            if isinstance(error, sqlite3.Error) or disk_remedy(error):
                self._break_in(error)
            else:
                self._stop(error)

    def _stop(self, error: Exception) -> None:
        if isinstance(error, CucoError):
            why = {"halt_cause": error.cause, "halt_remedy": error.remedy}
        else:
            traceback.print_exception(error)
            why = {"halt_cause": f"{type(error).__name__}: {error}"}
        try:
            with closing(Store(self._path)) as store:
                store.change_controls(halt=State.STOPPED, **why)
        except (sqlite3.Error, CucoError):
            self._break_in(error)

    def _break_in(self, error: Exception) -> None:
        """The store may not carry the news. The engine takes this signal as it does ctrl+c."""
        if self._has_broken_in.acquire(blocking=False) and not self.ended.is_set():
            self.trouble = error
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
