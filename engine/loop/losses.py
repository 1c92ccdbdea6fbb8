"""What a session does when a cluster takes a job away, or a card is not to be had."""

from engine.errors import SetbackError
from engine.store import standings
from engine.store.records import Status
from engine.store.store import Store


class Losses:
    """Of one slot. They count as in a row until any slot has a result."""

    def __init__(self, store: Store, whose: str = "") -> None:
        self._store, self._whose = store, whose
        self._in_a_row, self._progress = 0, (0, 0)

    def note(self, error: SetbackError, number: int | None) -> None:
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
            if self._in_a_row >= error.tries:
                cause, remedy = error.last_words()
                store.pause(f"{self._whose}{cause}", remedy)
