"""A session as the screens see it, and the thread on which they change it."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TypeVar

from engine.errors import CucoError, store_error
from engine.session import standings
from engine.session.liveness import has_engine, live_progress
from engine.session.records import Candidate, Event, Origin, Status
from engine.session.store import Store

T = TypeVar("T")

BASES = ("parent", "seed", "marked")


class Snapshot:
    """The store at one moment."""

    def __init__(self, store: Store) -> None:
        self.setup, self.progress = store.setup, live_progress(store)
        with store.transaction("DEFERRED"):
            self.candidates, self.controls = store.candidates(), store.controls()
            self.champion = store.champion()
            events = store.journal.events(after=store.journal.latest() - 1)
        self.last_event: Event | None = events[-1] if events else None
        self.spent_usd = 0.0  # the rules call no model
        self.by_id = {each.id: each for each in self.candidates}
        self.queue = standings.queue(self.candidates)
        self.awaiting = [each for each in self.queue if each.stage is Status.AWAITING]

    @cached_property
    def boards(self) -> list[list[Candidate]]:
        founded = self.setup.config.search.islands
        return standings.islands(self.candidates, self.controls.islands, founded)

    @cached_property
    def done(self) -> int:
        """How much of the budget is behind us."""
        counted = sum(each.is_counted for each in self.candidates)
        return counted - sum(each.is_counted for each in self.queue)

    @cached_property
    def baseline(self) -> Candidate:
        """What speed-ups are over."""
        seed = self.candidates[0]
        zero = standings.baseline(self.candidates, Origin.FAST_PATH)
        return zero if zero and zero.measurement and not seed.measurement else seed

    def is_champion(self, candidate: Candidate) -> bool:
        return self.champion is not None and self.champion.id == candidate.id


class SessionView:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.base, self.marked = "parent", 0
        self._version = store.db.version()
        self.now = Snapshot(store)
        self._thread = ThreadPoolExecutor(1)

    def close(self) -> None:
        self._thread.shutdown()
        if "_writer" in vars(self):
            self._writer.close()
        self.store.close()

    def poll(self) -> bool:
        """True if anything has changed. It costs microseconds if nothing has."""
        version, is_live = self.store.db.version(), self.now.progress.state.is_live
        if version == self._version and not (is_live and not has_engine(self.store)):
            return False
        self._version, self.now = version, Snapshot(self.store)
        return True

    async def act(self, action: Callable[[Store], T]) -> T:
        """One at a time, and off the interface's thread. Raises only CucoError."""
        try:
            return await asyncio.wrap_future(self._thread.submit(lambda: action(self._writer)))
        except sqlite3.Error as error:
            raise store_error(error) from None
        except OSError as error:
            raise CucoError(str(error), "Check permissions and the free disk space.") from None

    def base_of(self, candidate: Candidate) -> tuple[Candidate | None, str]:
        """What its diff is against, and the word for that."""
        number = {"parent": candidate.parent, "seed": 1, "marked": self.marked}[self.base]
        return self.now.by_id.get(number or 0), self.base

    @cached_property
    def _writer(self) -> Store:
        return Store(self.store.path)
