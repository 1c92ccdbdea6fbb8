"""What benches that work side by side share, and how they divide the queue."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from engine.history.history import History
from engine.loop.forecasts import Forecaster
from engine.loop.planner import Planner
from engine.loop.roles import Observer
from engine.store import standings
from engine.store.records import SEED_ID, Candidate, Status
from engine.store.store import Store
from engine.workload.load import Workload

if TYPE_CHECKING:
    from engine.loop.bench import Bench


@dataclass
class Shop:
    """The benches take turns, and change over only while one waits for its evaluator."""

    store: Store
    workload: Workload
    planner: Planner
    history: History
    observer: Observer
    benches: int = 1
    has_tried_limit: bool = False
    is_calibrating: bool = False
    _builders: dict[int, "Bench"] = field(default_factory=dict)  # where each one's build began
    _forecaster: Forecaster | None = None

    def close(self) -> None:
        if self._forecaster:
            self._forecaster.close()

    def start_clock(self) -> Forecaster | None:
        """None unless proposals are waiting for it."""
        if not self.planner.awaits_clock:
            return None
        if self._forecaster is None:
            self._forecaster = Forecaster(self.store, self.workload, self.planner.directives())
        return self._forecaster

    def allot(self, bench: "Bench") -> list[str]:
        """The sources that top up its share of the queue. None of them awaits approval."""
        store, builders = self.store, self._builders
        with store.transaction("DEFERRED"):  # turning review on takes a candidate's code away
            ready = [each.id for each in self._ready() if each.id != SEED_ID]
            share = -(-len(ready) // self.benches)
            room = max(0, share - sum(builders.get(each) is bench for each in ready))
            fresh = [each for each in ready if each not in builders][:room]
            builders.update(dict.fromkeys(fresh, bench))
            return [store.source(each) for each in fresh]

    def claim(self, bench: "Bench") -> Candidate | None:
        """Of those that are equally urgent, it leaves for last what another has begun on."""

        def place(each: Candidate) -> tuple[bool, int, bool]:
            is_anothers = self._builders.get(each.id, bench) is not bench
            return not standings.is_baseline(each), -each.priority, is_anothers

        with self.store.transaction():
            if first := min(self._ready(), key=place, default=None):
                self.store.change(first.id, status=Status.RUNNING)
        return first

    def forget(self, bench: "Bench") -> None:
        self._builders = {each: by for each, by in self._builders.items() if by is not bench}

    def _ready(self) -> list[Candidate]:
        queue = self.store.queue()
        return [each for each in queue if each.stage is Status.QUEUED and each.has_code]
