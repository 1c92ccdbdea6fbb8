"""A session's Slurm jobs. They last as long as its engine, whatever cascades come and go."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

from engine.errors import MachineError
from engine.launch.ledger import Ledger
from engine.launch.squeue import Job
from engine.machine.placing import Placing
from engine.session.restore import placing_now
from engine.store.records import State
from engine.store.store import Store

_TICK_SECONDS = 0.2


def jobs_of(store: Store) -> dict[int, Job]:
    """By slot, as the engine last saw them."""
    return _ledger(store).jobs()


@contextmanager
def holding_jobs(store: Store, doing: Callable[[str], None]) -> Iterator[Placing]:
    """Gives the placing to open cascades with. Only `kill -9` leaves the jobs, for a resume."""
    placing = placing_now(store)
    if placing.cluster.launcher != "slurm":
        yield placing
        return
    cluster, ended = placing.cluster, threading.Event()
    keeper = threading.Thread(target=_keep, args=(store, placing, doing, ended), daemon=True)
    keeper.start()
    try:
        release_jobs(store, cluster.parallel)  # a killed engine may have had more slots
        yield replace(placing, ledger=str(_ledger(store).folder))
    finally:
        ended.set()
        keeper.join()
        release_jobs(store)


def release_jobs(store: Store, first_slot: int = 0) -> str:
    """Returns a warning, or nothing."""
    try:
        _ledger(store).release(first_slot)
    except MachineError as error:
        left = (job for slot, job in jobs_of(store).items() if slot >= first_slot)
        names = " ".join(job.id or job.name for job in left)
        text = f"Slurm job {names} was not cancelled, but ends by itself once it runs: {error}"
        store.journal.warn_once(text)
        return text
    return ""


def release_job(store: Store, slot: int) -> None:
    """For a slot that is no longer used. It leaves the store alone."""
    ledger = _ledger(store)
    if job := ledger.jobs().get(slot):
        with suppress(MachineError), ledger.locked(slot):  # the session's end tries again
            ledger.cancel(slot, job)


def _ledger(store: Store) -> Ledger:
    return Ledger(store.path.with_name("jobs"))


def _keep(
    main: Store, placing: Placing, doing: Callable[[str], None], ended: threading.Event
) -> None:
    ledger, renewed = _ledger(main), 0.0
    with closing(Store(main.path)) as store:
        herald = _Herald(store, doing, is_alone=placing.cluster.parallel == 1)
        while not ended.wait(_TICK_SECONDS):
            if time.monotonic() - renewed > min(5, placing.cluster.grace / 10):
                ledger.renew()
                renewed = time.monotonic()
            with suppress(OSError, sqlite3.Error):  # the leases matter more
                herald.tell(list(ledger.jobs().values()))


class _Herald:
    """Shows the wait in place of the engine's activity, or beside it if other slots may be busy."""

    def __init__(self, store: Store, doing: Callable[[str], None], is_alone: bool) -> None:
        self._store, self._doing, self._is_alone = store, doing, is_alone
        self._told: set[str] = set()
        self._shown: str | None = None
        self._hidden = ""

    def tell(self, jobs: list[Job]) -> None:
        for job in jobs:
            is_waiting = job.is_queued and job.has_reason
            text = job.wait if is_waiting else f"Slurm job {job.id} is running"
            if (is_waiting or job.is_running) and text not in self._told:
                self._store.journal.report("job", text)
                self._told.add(text)
        waits = [job.wait for job in jobs if job.is_queued]
        if waits or self._shown:
            with self._store.transaction():
                self._show(waits)

    def _show(self, waits: list[str]) -> None:
        progress = self._store.progress()
        if progress.state is not State.RUNNING:
            return
        if progress.activity != self._shown:
            self._hidden = progress.activity or ""
        own = [] if waits and self._is_alone else [self._hidden]
        if (text := "; ".join(filter(None, [*waits, *own]))) != (progress.activity or ""):
            self._store.set_state(State.RUNNING, None, text)
            self._doing(text)
        self._shown = text if waits else None
