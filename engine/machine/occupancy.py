"""Notices a card that someone else is using, before anything is timed on it.

Process ids differ between a container and its host, so the test is whether the card goes quiet
while all of our own workers are frozen.
"""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from engine.config import MeasureSettings
from engine.errors import BusyError

_POLL_SECONDS = 0.1
# The driver averages over up to a second, so our own last step shows for that long.
_ECHO_SECONDS = 2.5
_TRUSTED_SECONDS = 60
_TRUSTED_BESIDE_OTHERS = 10


class Load(NamedTuple):
    card: str
    percent: int  # of the time in which a kernel ran
    processes: int


def busy(look: Callable[[], Sequence[Load]], percent: int, patience: float = 0) -> list[Load]:
    """Those that stay above `percent`, and on for `patience` more seconds."""
    deadline = time.monotonic() + _ECHO_SECONDS + patience
    while (found := [each for each in look() if each.percent > percent]) and (
        time.monotonic() < deadline
    ):
        time.sleep(_POLL_SECONDS)
    return found


class Occupancy:
    """A look can take a second, so a quiet card is trusted for a while."""

    def __init__(self, look: Callable[[], Sequence[Load]], settings: MeasureSettings) -> None:
        self._look, self._percent, self._patience = look, settings.busy_percent, settings.busy_wait
        self._quiet_at = float("-inf")
        self._strangers = 0

    def await_quiet(self, own_processes: int = 0) -> None:
        """Call it while ours are frozen. A process that is new to the card ends the trust."""
        strangers = max([0, *(each.processes - own_processes for each in self._look())])
        trusted = _TRUSTED_BESIDE_OTHERS if strangers else _TRUSTED_SECONDS
        has_newcomer, self._strangers = strangers > self._strangers, strangers
        if not has_newcomer and time.monotonic() < self._quiet_at + trusted:
            return
        self._quiet_at = float("-inf")
        if found := busy(self._look, self._percent, self._patience):
            raise BusyError(
                f"something else keeps {found[0].card} {found[0].percent}% busy, so a time "
                "taken on it would be wrong",
                "`nvidia-smi` shows what. Try again when it has ended, or choose another card with "
                "CUDA_VISIBLE_DEVICES. `measure.busy_percent` sets how much is too much.",
            )
        self._quiet_at = time.monotonic()
