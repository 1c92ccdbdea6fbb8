"""Whether a session has an engine. One that was killed cannot say so, but lets go of its lock."""

import fcntl
import os
import time
from dataclasses import replace
from pathlib import Path

from engine.errors import InputError
from engine.session.records import Progress, State
from engine.session.store import Store

_LOCK = "engine.lock"
DIED = "the engine died"


class EngineLock:
    """A child that inherits `descriptor` holds it too. So it passes from the command to the engine
    without a moment in which the session looks dead, or a second engine could start."""

    def __init__(self, store: Path, patience: float = 1) -> None:
        self.descriptor = os.open(store.with_name(_LOCK), os.O_RDWR | os.O_CREAT, 0o644)
        deadline = time.monotonic() + patience
        while not _try_lock(self.descriptor, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                os.close(self.descriptor)
                raise InputError(
                    f"session {store.parent.name} already has an engine",
                    "Watch it with `cuco attach`, or end it with `cuco stop`.",
                )
            time.sleep(0.02)

    def close(self) -> None:
        os.close(self.descriptor)


def has_engine(store: Store) -> bool:
    try:
        descriptor = os.open(store.path.with_name(_LOCK), os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        return not _try_lock(descriptor, fcntl.LOCK_SH)
    finally:
        os.close(descriptor)


def live_progress(store: Store) -> Progress:
    progress = store.progress()
    # Read again, since an engine records its end just before it lets go.
    if progress.state.is_live and not has_engine(store) and store.progress() == progress:
        return replace(progress, state=State.STOPPED, reason=DIED, activity=None, has_died=True)
    return store.progress() if progress.state.is_live else progress


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
