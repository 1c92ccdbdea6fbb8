"""Whether a session has an engine. One that was killed cannot say so, but lets go of its lock.

Some network file systems keep locks within a host. So an engine also keeps touching its lock's
file, and on other hosts counts as alive until that has stopped for a while.
"""

import fcntl
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from engine.errors import InputError
from engine.store.records import Progress, State
from engine.store.store import Store

_LOCK = "engine.lock"
_BEAT_SECONDS, _SILENCE_SECONDS = 2, 30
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


def beat(store: Path) -> None:
    with suppress(OSError):  # a file server that is away may be back for the next one
        os.utime(store.with_name(_LOCK))


@contextmanager
def beating(store: Path) -> Iterator[None]:
    ended = threading.Event()

    def keep_beating() -> None:
        while not ended.wait(_BEAT_SECONDS):
            beat(store)

    threading.Thread(target=keep_beating, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def check_not_elsewhere(store: Store) -> None:
    if _beats_elsewhere(store):
        raise InputError(
            f"session {store.setup.name} already has an engine, on {store.progress().host}",
            "Watch it with `cuco attach`, or end it with `cuco stop`. If it has died, try again "
            f"in {_SILENCE_SECONDS} s.",
        )


def has_engine(store: Store) -> bool:
    try:
        descriptor = os.open(store.path.with_name(_LOCK), os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        is_locked = not _try_lock(descriptor, fcntl.LOCK_SH)
    finally:
        os.close(descriptor)
    return is_locked or _beats_elsewhere(store)


def live_progress(store: Store) -> Progress:
    progress = store.progress()
    # Read again, since an engine records its end just before it lets go.
    if progress.state.is_live and not has_engine(store) and store.progress() == progress:
        state, reason, asked = State.STOPPED, DIED, store.controls()
        if asked.halt and asked.halt_cause:  # whatever fills a disk may take its last room too
            state, reason = asked.halt, asked.halt_cause
        return replace(progress, state=state, reason=reason, activity=None, has_died=True)
    return store.progress() if progress.state.is_live else progress


def _beats_elsewhere(store: Store) -> bool:
    progress = store.progress()
    if not progress.state.is_live or progress.host == socket.gethostname():
        return False
    with store.path.with_name(_LOCK).open("rb") as file:  # NFS refreshes its times on opening
        return time.time() - os.fstat(file.fileno()).st_mtime < _SILENCE_SECONDS


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
