"""Shares the cards among workers, so that whoever is being timed has them alone."""

import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial

from filelock import FileLock

from engine.confine.sandbox import REMEDY
from engine.errors import MachineError
from engine.evaluate.results import RejectedError
from engine.evaluate.worker import Worker
from engine.machine.occupancy import Occupancy

_START_SECONDS = 180
_CHECK_THE_CARD = (
    "Run `cuco doctor`, and check with `nvidia-smi` that the card is healthy and free."
)


class WorkerPool:
    """A worker takes seconds to start and runs no candidate's code until then, so a few spare
    ones start while others are being verified."""

    def __init__(
        self,
        start: Callable[[], Worker],
        cards: Sequence[str],
        spares: int,
        hold: Callable[[], AbstractContextManager[None]] | None = None,
        occupancy: Occupancy | None = None,
    ) -> None:
        """`hold` takes the cards' locks, if they are not to be taken on this host."""
        self._start, self._occupancy = start, occupancy
        self._hold = hold or partial(holding, cards)
        self._wanted_spares = spares
        self._spares: deque[Worker] = deque()
        self._taken: list[Worker] = []
        self._dying: list[Worker] = []

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Holds the cards against other sessions. Between turns every worker is frozen."""
        with self._hold():
            self._signal_spares(signal.SIGCONT)
            self._replenish(self._wanted_spares)
            try:
                yield
            finally:
                self._signal_spares(signal.SIGSTOP)

    @contextmanager
    def quiet(self) -> Iterator[None]:
        """Within it, only a worker that has been given an order runs."""
        self._bury()
        self._signal_spares(signal.SIGSTOP)
        try:
            if self._occupancy:
                self._occupancy.await_quiet(len(self._spares) + len(self._taken))
            yield
        finally:
            self._signal_spares(signal.SIGCONT)

    def warm(self, count: int) -> None:
        """Returns when the next `count` are ready. They start side by side."""
        self._replenish(count)
        ready = [self.take(replace=False) for _ in range(count)]
        for worker in ready:
            self._taken.remove(worker)
        self._spares.extendleft(ready)

    def take(self, replace: bool = True) -> Worker:
        try:
            return self._next(replace)
        except RejectedError as error:
            failed = self._taken[-1]
            if not (failed.is_walled and failed.starts_without_walls(_START_SECONDS)):
                cause = f"the harness cannot start on this GPU: {error}"
                raise MachineError(cause, _CHECK_THE_CARD, error.log) from None
        # The first use of CUDA after a boot makes device files, which only works outside.
        self._taken += self._spares
        for worker in (failed, *self._spares):
            self.retire(worker)
        self._spares.clear()
        try:
            return self._next(replace)
        except RejectedError as error:
            cause = f"the harness starts on this GPU, but not inside the sandbox: {error}"
            raise MachineError(cause, REMEDY, error.log) from None

    def retire(self, worker: Worker) -> None:
        """The driver takes a moment to clean up, which is waited for only before timing."""
        self._taken.remove(worker)
        worker.process.kill()
        self._dying.append(worker)

    def close(self) -> None:
        self._dying += [*self._spares, *self._taken]
        self._spares.clear()
        self._taken.clear()
        for worker in self._dying:
            worker.process.kill()
        self._bury()

    def _next(self, replace: bool) -> Worker:
        self._replenish(1 + self._wanted_spares * replace)
        worker = self._spares.popleft()
        self._taken.append(worker)
        worker.await_ready(_START_SECONDS)
        return worker

    def _replenish(self, count: int) -> None:
        while len(self._spares) < count:
            self._spares.append(self._start())

    def _signal_spares(self, number: int) -> None:
        for worker in self._spares:
            worker.process.signal(number)

    def _bury(self) -> None:
        while self._dying:
            self._dying.pop().close()


@contextmanager
def holding(cards: Sequence[str]) -> Iterator[None]:
    with ExitStack() as held:
        for card in sorted(cards):
            # Queueing at a second lock keeps a busy session from taking every turn.
            with _lock(f"{card}-queue"):
                held.enter_context(_lock(card))
        yield


def _lock(name: str) -> FileLock:
    """In /tmp whatever TMPDIR says, because every user of the card must see the same file."""
    return FileLock(f"/tmp/cuco-{name}.lock", mode=0o666)
