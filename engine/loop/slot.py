"""One of several sets of GPUs, or jobs, that take candidates from the same queue.

Each slot is a thread with a bench, whose evaluator is in a process of its own. The threads share
the store's one connection, and take turns: a slot gives up its turn only while it waits. So what
a bench reads stays true until its next `do`, as if it were alone.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import TypeVar, cast

from engine.errors import CucoError, SetbackError
from engine.loop.bench import Bench
from engine.loop.losses import Losses
from engine.loop.remote import RemoteEvaluator
from engine.loop.roles import Evaluator
from engine.loop.shop import Shop
from engine.loop.watch import Interruption, Watch
from engine.machine.provisional import is_provisional
from engine.session.ending import cut_short
from engine.session.jobs import release_job

T = TypeVar("T")

_STARTING = "starting"
_MOVING_SECONDS = 10  # for a slot with the session's own hardware to turn up


@dataclass
class Shift:
    """What the slots share. Use it only during a turn."""

    shop: Shop
    watch: Watch
    slots: list["Slot"] = field(default_factory=list)
    turn: threading.Condition = field(default_factory=lambda: threading.Condition(threading.Lock()))
    has_key: bool = False  # a slot has settled which hardware is ranked
    is_over: bool = False
    trouble: BaseException | None = None

    def wake(self) -> None:
        for slot in self.slots:
            slot.is_idle = False
        self.turn.notify_all()

    def end(self, trouble: BaseException | None = None) -> None:
        if not self.is_over:
            self.is_over, self.trouble = True, trouble
        self.wake()


class Slot:
    def __init__(self, shift: Shift, index: int, opener: Callable[[], Evaluator]) -> None:
        self._shift, self._store, self._opener = shift, shift.shop.store, opener
        self._name = f"slot {index}"
        self._losses = Losses(self._store, f"{self._name}: ")
        self.index = index
        self.activity: str | None = _STARTING
        self.in_hand: int | None = None
        self.is_cancelled = self.is_retired = False
        self.is_idle = False  # it has found nothing to do, and nothing has happened since

    def run(self) -> None:
        with self._shift.turn:
            try:
                while not (self._shift.is_over or self.is_retired):
                    self._open_and_work()
            except BaseException as error:  # noqa: BLE001 (the main thread raises it)
                self._fail(error)

    def catch_up(self) -> None:
        self._check()
        self._shift.watch.catch_up()

    def do(self, activity: str, work: Callable[[], T], cancels: int | None = None) -> T:
        self.in_hand = cancels
        try:
            with self._away(activity):
                result = work()
        finally:
            self._check()  # once one slot has failed, another's like failure is no news
        self.in_hand = None
        return result

    def _open_and_work(self) -> None:
        remote = RemoteEvaluator(self._check)
        try:
            self.do(_STARTING, lambda: remote.open(self._opener))
            if self._suits(evaluator := cast(Evaluator, remote)):
                self._work(evaluator)
        except SetbackError as error:
            self._losses.note(error, self.in_hand)
        except Interruption:
            if self.in_hand:
                cut_short(self._store, self.in_hand)
        except Exception as error:  # noqa: BLE001 (the others must stop before this has closed)
            self._fail(error)
        finally:
            self.in_hand, self.is_cancelled = None, False
            with self._away("closing"):
                remote.close()
                if self.is_retired:
                    release_job(self._store, self.index)
        if self._store.controls().halt:
            self._shift.end()

    def _work(self, evaluator: Evaluator) -> None:
        with closing(Bench(self._shift.shop, evaluator, self)) as bench:
            bench.set_up()
            while True:
                if not bench.work():
                    self.is_idle = True
                    self._shift.turn.wait_for(lambda: not self.is_idle)

    def _suits(self, evaluator: Evaluator) -> bool:
        """Only equal keys are ranked together. The session moves to other hardware only if no
        slot has what it last ran on."""
        shift, store = self._shift, self._store
        if evaluator.key != (before := store.progress().key) and not is_provisional(before):
            shift.turn.wait_for(self._may_settle_key, _MOVING_SECONDS)
            self._check()
        progress, key = store.progress(), evaluator.key
        if not shift.has_key or (key, evaluator.target.lacking) == (progress.key, progress.lacking):
            shift.has_key = True
            return True
        if key == progress.key:
            self._retire("its GPUs allow other backends than the session's")
        else:
            self._retire(
                f"it has {key.hardware} with {key.toolchain}, and the session ranks times from "
                f"{progress.key.hardware} with {progress.key.toolchain}"
            )
        return False

    def _may_settle_key(self) -> bool:
        shift = self._shift
        return shift.has_key or shift.is_over or all(s.activity != _STARTING for s in shift.slots)

    def _retire(self, reason: str) -> None:
        self.is_retired = True
        self._store.journal.report("warning", f"{self._name} is not used: {reason}")
        if all(each.is_retired for each in self._shift.slots):
            remedy = "Ask for one model of GPU. `cuco resume` moves the session to what it gets."
            self._store.pause("no slot has the session's hardware any more", remedy)

    def _fail(self, error: BaseException) -> None:
        if isinstance(error, CucoError):
            error.cause = f"{self._name}: {error.cause}"
            error.args = (error.cause,)
        self._shift.end(error)

    def _check(self) -> None:
        if self.is_cancelled or self._shift.is_over:
            raise Interruption

    @contextmanager
    def _away(self, activity: str) -> Iterator[None]:
        """Gives up the turn. What it did before, and does after, may be news to the others."""
        shift, self.activity = self._shift, activity
        shift.wake()
        shift.turn.release()
        try:
            yield
        finally:
            shift.turn.acquire()
            self.activity = None
            shift.wake()
