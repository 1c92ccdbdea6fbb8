"""What a session does when a cluster takes a job away."""

from engine.agent.outage import pause
from engine.errors import CucoError
from engine.session import standings
from engine.session.records import Status
from engine.session.store import Store

MOST_LOSSES = 3


class Losses:
    """Of one slot's jobs. They count as in a row until any slot has a result."""

    def __init__(self, store: Store, whose: str = "") -> None:
        self._store, self._whose = store, whose
        self._in_a_row, self._progress = 0, (0, 0)

    def note(self, error: CucoError, number: int | None) -> None:
        """Candidate `number` was in hand. It is not to blame, and goes back to the queue."""
        store = self._store
        with store.transaction():
            candidates = store.candidates()
            progress = sum(bool(c.finished) for c in candidates), len(standings.stale(candidates))
            self._in_a_row = 1 + self._in_a_row * (progress == self._progress)
            self._progress = progress
            text = f"{self._whose}{error.cause}"
            if number and store.candidate(number).stage is Status.RUNNING:
                store.change(number, status=Status.QUEUED)
                text += f". #{number} goes back to the queue"
            store.journal.report("warning", text, number)
            if self._in_a_row >= MOST_LOSSES:
                pause(
                    store,
                    f"{self._whose}{self._in_a_row} jobs in a row were lost: {error.cause}",
                    "Check the job's time limit, memory and partition, then run `cuco resume`.",
                )
