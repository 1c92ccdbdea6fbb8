"""Runs a session's candidates from outside its engine, which may or may not be running.

The visitor opens a cascade of its own, and takes turns on the card as another session would.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from engine.config import ModelSettings
from engine.consent import require_for_config
from engine.errors import InputError, MachineError
from engine.evaluate.results import MeasurementKey
from engine.results.lineage import candidate_or_champion
from engine.session.project import Project
from engine.session.restore import placing_now, workload_of
from engine.store.records import Candidate
from engine.store.store import Store

if TYPE_CHECKING:
    from engine.evaluate.choose import AnyCascade


def timed_candidate(store: Store, number: int | None) -> Candidate:
    """By default the champion. Code that has not passed is never run here."""
    found = candidate_or_champion(store, number)
    if not found.measurement:
        why = "was not timed on this hardware" if found.admitted else f"is {found.status}"
        raise InputError(f"#{found.id} {why}", "Choose one that has a time in `cuco list`.")
    return found


@contextmanager
def visiting(store: Store, otherwise: str = "") -> Iterator["AnyCascade"]:
    """`otherwise` says what a person can do on a machine that is not the session's."""
    from engine.evaluate import choose  # here, or a page that only reads would wait for numpy

    key, setup = store.progress().key, store.setup
    placing = placing_now(store)
    require_for_config(store.root, ModelSettings(), placing.cluster)
    options = placing, setup.config.measure, Project(store.root).cache, setup.seed
    remedy = f"Run it on the session's hardware. {otherwise}".strip()
    try:
        cascade = choose.open_cascade(workload_of(store), *options)
    except (MachineError, InputError) as error:
        cause = f"{setup.name} ran on {key.hardware}, but here {error.cause}"
        raise MachineError(cause, remedy, error.detail) from None
    with closing(cascade):
        if cascade.key != key:
            cause = f"{setup.name} ran on {_words(key)}, but this is {_words(cascade.key)}"
            raise MachineError(cause, f"{remedy} `cuco resume` moves the session here.")
        yield cascade


@contextmanager
def storing(store: Store, key: MeasurementKey) -> Iterator[None]:
    """For the results of a visit, which must not be filed under another key."""
    with store.transaction():
        if store.progress().key != key:
            raise MachineError("the session has moved to other hardware", "Ask again there.")
        yield


def _words(key: MeasurementKey) -> str:
    return f"{key.hardware} with {key.toolchain}"
