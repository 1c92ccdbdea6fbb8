"""How the end of an engine is recorded, whoever brings it about."""

from collections.abc import Iterator
from contextlib import contextmanager

from engine.errors import CucoError
from engine.session.records import State, Status
from engine.session.store import Store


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
        if store.progress().state.is_live:
            record_end(store, State.STOPPED, *_explain(error))
        raise


def _explain(error: BaseException) -> tuple[str, str]:
    if isinstance(error, CucoError):
        return error.cause, "\n".join(filter(None, (error.remedy, error.detail)))
    if isinstance(error, Exception):
        return f"{type(error).__name__}: {error}", ""
    return "interrupted", ""
