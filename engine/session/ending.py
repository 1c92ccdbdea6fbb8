"""How the end of an engine is recorded, whoever brings it about."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from engine.errors import CucoError, PausedError, store_error
from engine.storage import disk_remedy, is_damage
from engine.store.records import State, Status
from engine.store.store import Store


def requeue(store: Store) -> None:
    with store.transaction():
        for each in store.candidates():
            if each.stage is Status.RUNNING:
                cut_short(store, each.id)


def cut_short(store: Store, number: int) -> None:
    with store.transaction():
        if store.candidate(number).stage is Status.RUNNING:
            store.change(number, status=Status.QUEUED)
            store.journal.report("cancelled", f"#{number} was cut short", number)


def record_end(store: Store, state: State, reason: str, advice: str = "") -> None:
    with store.transaction():
        requeue(store)
        store.calls.write_off()
        store.set_state(state, reason)
        store.journal.report(state, f"{state}: {reason}\n{advice}".strip())


@contextmanager
def recording_failure(store: Store) -> Iterator[None]:
    """Else all that could be said of a detached engine is that it died."""
    try:
        yield
    except BaseException as error:
        known = _as_known(store, error)
        with suppress(sqlite3.Error):  # if the store cannot be written, the command still says why
            _record_failure(store, known)
        if known is error:
            raise
        raise known from None


def _record_failure(store: Store, error: BaseException) -> None:
    with store.transaction():
        if not store.progress().state.is_live:
            return
        state = State.PAUSED if isinstance(error, PausedError) else State.STOPPED
        if isinstance(error, PausedError):
            store.change_controls(halt=state, halt_cause=error.cause, halt_remedy=error.remedy)
        record_end(store, state, *_explain(error))


def _as_known(store: Store, error: BaseException) -> BaseException:
    """What goes wrong with the disk is no bug, and a resume will find all as it was."""
    is_store = isinstance(error, sqlite3.Error)
    if remedy := disk_remedy(error):
        cause = f"{store.path} cannot be written: {error}" if is_store else str(error)
        return PausedError(cause, f"{remedy}, then run `cuco resume`.")
    return store_error(error, store.path) if is_damage(error) else error


def _explain(error: BaseException) -> tuple[str, str]:
    if isinstance(error, CucoError):
        return error.cause, "\n".join(filter(None, (error.remedy, error.detail)))
    if isinstance(error, Exception):
        return f"{type(error).__name__}: {error}", ""
    return "interrupted", ""
