"""What a bench works with, and whom it tells."""

from collections.abc import Callable, Mapping
from typing import Protocol, TypeVar

from engine.evaluate.results import Limit, MeasurementKey, Outcome
from engine.machine.target import Target
from engine.space.directive import Backend
from engine.store.records import Candidate

T = TypeVar("T")


class Evaluator(Protocol):
    """What a session needs of a cascade."""

    key: MeasurementKey
    target: Target
    limit: Limit | None

    def prepare(self, source: str, is_probe: bool = False) -> None: ...
    def adopt_seed(self) -> Outcome: ...
    def verify(self, source: str) -> Outcome: ...
    def evaluate(self, source: str, to_beat: float | None, trusted: bool) -> Outcome: ...
    def measure_limit(self, compute: str, exchanges: Mapping[Backend, str]) -> Limit: ...
    def close(self) -> None: ...


class Observer:
    """Hears what is happening, for a run in the foreground. All of it is in the store too."""

    def doing(self, activity: str) -> None: ...
    def finished(self, candidate: Candidate, is_champion: bool) -> None: ...
    def waiting(self, reason: str) -> None: ...


class Post(Protocol):
    """Where a bench works. Both methods raise Interruption if its work is to end."""

    def catch_up(self) -> None: ...
    def do(self, activity: str, work: Callable[[], T], cancels: int | None = None) -> T:
        """`work` must leave the store alone. A veto of candidate `cancels` cuts it short."""
