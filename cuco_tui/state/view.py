"""A session as the screens see it, and the thread on which they change it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

from cuco_tui.account import Account
from cuco_tui.state.tally import Tally
from engine.errors import as_cuco_errors
from engine.session.liveness import has_engine, live_progress
from engine.session.restore import workload_of
from engine.store import standings
from engine.store.calls import CallState
from engine.store.records import Candidate, Event, Origin, State, Status
from engine.store.store import Store
from engine.workload.stages import Schedule

Action = Callable[[Store], str]  # it returns what to tell the person

BASES = ("parent", "seed", "marked")


class Snapshot:
    """The store as it was last read."""

    def __init__(self, store: Store, tally: Tally) -> None:
        self.setup, self.progress = store.setup, live_progress(store)
        with store.transaction("DEFERRED"):
            self.candidates, self.controls = store.candidates(), store.controls()
            self.champion = store.champion()
            events = store.journal.events(after=store.journal.latest() - 1)
            self.account, open_calls = Account.of(store), store.calls.open()
            studies = store.studies.latest()
        self.last_event: Event | None = events[-1] if events else None
        sent = (each.candidate for each in open_calls if each.state is CallState.SENT)
        # The drafts that a model is at work on. A dead engine is hearing no reply.
        self.in_flight = frozenset(sent if self.progress.state.is_live else ())
        tally.update(self.candidates, self.controls.islands, self.setup.config.search.islands)
        self.by_id, self.queue, self.boards = tally.by_id, tally.queue, tally.boards
        self.tried, self.results = tally.tried, tally.results
        self.awaiting = [each for each in self.queue if each.stage is Status.AWAITING]
        self.done = tally.counted - sum(each.is_counted for each in self.queue)
        # All that the lists and pages show depends on this; the header has more.
        state, limit = self.progress.state, self.progress.limit
        self.gist = tally.revision, self.controls, state, limit, self.in_flight, studies

    @cached_property
    def baseline(self) -> Candidate:
        """What speed-ups are over."""
        seed = self.candidates[0]
        zero = standings.baseline(self.candidates, Origin.FAST_PATH)
        return zero if zero and zero.measurement and not seed.measurement else seed

    @property
    def is_over(self) -> bool:
        return self.progress.state is State.FINISHED and not self.queue

    @property
    def is_held_up(self) -> bool:
        """There is work, and no engine to do it."""
        has_work = bool(self.queue) or self.done < self.controls.candidates
        return has_work and not self.progress.state.is_live

    @property
    def is_out_of_money(self) -> bool:
        """The engine paused itself, and a larger budget is its remedy."""
        return "--budget" in self.controls.halt_remedy and not self.progress.state.is_live

    def is_champion(self, candidate: Candidate) -> bool:
        return self.champion is not None and self.champion.id == candidate.id


class SessionView:
    def __init__(self, store: Store, on_change: Callable[[], None]) -> None:
        self.store, self.on_change = store, on_change
        self.base, self.marked = "parent", 0
        self._version, self._tally = store.db.version(), Tally()
        self.now = Snapshot(store, self._tally)
        self._thread = ThreadPoolExecutor(1)

    def close(self) -> None:
        self._thread.shutdown()
        if "_writer" in vars(self):
            self._writer.close()
        self.store.close()

    def poll(self) -> None:
        """It costs microseconds if nothing has changed."""
        version, is_live = self.store.db.version(), self.now.progress.state.is_live
        if version != self._version or (is_live and not has_engine(self.store)):
            self._version, self.now = version, Snapshot(self.store, self._tally)
            self.on_change()

    async def act(self, action: Action) -> str:
        """One at a time, and off the interface's thread. Raises only CucoError."""
        with as_cuco_errors():
            done = await asyncio.wrap_future(self._thread.submit(lambda: action(self._writer)))
            self.poll()
        return done

    def base_of(self, candidate: Candidate) -> tuple[Candidate | None, str]:
        """What its diff is against, and the word for that."""
        number = {"parent": candidate.parent, "seed": 1, "marked": self.marked}[self.base]
        return self.now.by_id.get(number or 0), self.base

    @cached_property
    def schedule(self) -> Schedule | None:
        return workload_of(self.store).spec.schedule

    @cached_property
    def _writer(self) -> Store:
        return Store(self.store.path)
