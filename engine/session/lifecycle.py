"""Starting a session's engine, ending it, and starting it again."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from engine.agent.choosing import ModelFlags, update_model
from engine.consent import require_for_config
from engine.errors import CucoError
from engine.limits import MAX_LOG_BYTES
from engine.session.ending import record_end, recording_failure
from engine.session.jobs import release_jobs
from engine.session.liveness import EngineLock, beat, check_not_elsewhere, has_engine, live_progress
from engine.session.restore import placing_now
from engine.store.records import HALTED, State
from engine.store.store import Store

# -P, because the repository may have an `engine` of its own.
ENGINE = (sys.executable, "-P", "-m", "engine.session.daemon")

_GRACE_SECONDS = 4  # to end by itself
_EXIT_SECONDS = 15  # for the driver to let go of a killed process


def engine_log(store: Store) -> Path:
    return store.path.with_name("engine.log")


def _open_log(store: Store) -> BinaryIO:
    """Of what earlier engines printed, only the end is kept."""
    path = engine_log(store)
    if path.exists() and (size := path.stat().st_size) > MAX_LOG_BYTES:
        with path.open("rb") as old:
            old.seek(size - MAX_LOG_BYTES)
            path.write_bytes(old.read())
    return path.open("ab")


def launch(store: Store, lock: EngineLock) -> None:
    """The engine has no terminal and a session of its own, so no hang-up reaches it."""
    with recording_failure(store), _open_log(store) as log, store.transaction():
        engine = subprocess.Popen(
            [*ENGINE, store.path],
            cwd=store.root,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock.descriptor],
            start_new_session=True,
        )
        store.set_engine(engine.pid)
    threading.Thread(target=engine.wait, daemon=True).start()  # an interface may outlive it


@contextmanager
def resuming(store: Store) -> Iterator[EngineLock]:
    """Run or launch the engine within the block."""
    store.db.check()
    require_for_config(store.root, store.model_settings(), placing_now(store).cluster)
    # An engine that has been asked to end, or has recorded its end, may still be leaving.
    _wait(lambda: not has_engine(store) or goes_on(store), _EXIT_SECONDS)
    with closing(EngineLock(store.path)) as lock:
        with store.transaction():
            check_not_elsewhere(store)
            beat(store.path)
            if (before := store.progress()).state.is_live:
                store.journal.report("warning", f"the engine (pid {before.pid}) had died")
            store.change_controls(halt=None, halt_cause=None, halt_remedy="")
            store.set_engine(os.getpid())
            store.set_state(State.RUNNING, None, "starting")
            store.journal.steered("resume", "resumed", None)
        yield lock


def goes_on(store: Store) -> bool:
    """It has an engine, and no one has asked that to end."""
    return not store.controls().halt and live_progress(store).state.is_live


def resume_detached(store: Store) -> str:
    if goes_on(store):
        return f"{store.setup.name} is already running"
    with store.transaction():
        update_model(store, ModelFlags())
    with resuming(store) as lock:
        launch(store, lock)
    return f"{store.setup.name} has resumed"


def halt(store: Store, state: State) -> str:
    """Pauses or stops. Returns once the engine, and so all that it had on the GPU, is gone."""
    said = _halt(store, state)
    if not goes_on(store) and (warning := release_jobs(store)):  # those of a killed engine
        return f"{said}, and {warning}"
    return said


def _halt(store: Store, state: State) -> str:
    name = store.setup.name
    _signal(store, signal.SIGCONT)  # one suspended by ctrl+z may hold the store
    if not store.db.comes_free(_GRACE_SECONDS):  # so may one that is stuck in git
        _signal(store, signal.SIGKILL)
    with store.transaction():
        before = live_progress(store)
        if before.state is State.FINISHED or (before.state is state and not before.has_died):
            return f"{name} was {before.state} already"
        store.change_controls(halt=state, halt_cause=None, halt_remedy="")
        store.journal.steered("halt", "pause" if state is State.PAUSED else "stop", None)
    if not _leaves(store, _GRACE_SECONDS):
        _kill(store)
    with store.transaction():
        if store.controls().halt is state and store.progress().state is not state:
            record_end(store, state, HALTED)
    return f"{name} is {live_progress(store).state}"


def _kill(store: Store) -> None:
    _signal(store, signal.SIGKILL)
    if not _leaves(store, _EXIT_SECONDS):
        progress = store.progress()
        raise CucoError(
            f"the engine (pid {progress.pid} on {progress.host}) does not end",
            "Kill it there. Nothing that has finished will be lost.",
        )


def _signal(store: Store, number: int) -> None:
    """While the session is live, the recorded pid is that of the lock's holder."""
    progress = live_progress(store)
    if progress.host == socket.gethostname() and progress.state.is_live:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(progress.pid, number)


def _leaves(store: Store, seconds: float) -> bool:
    """Also true if someone has resumed the session meanwhile."""
    return _wait(lambda: not has_engine(store) or not store.controls().halt, seconds)


def _wait(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.03)
    return True
