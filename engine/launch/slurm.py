"""Job steps in an allocation that we submit and hold."""

import logging
import os
import secrets
import shutil
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from engine.errors import JobLostError, MachineError
from engine.launch.ledger import Ledger
from engine.launch.sbatch import job_options, submit
from engine.launch.squeue import Job, SlurmError, find_job, find_jobs
from engine.launch.srun import Steps
from engine.machine.placing import Placing

_SLOWEST_POLL_SECONDS = 10
_OUTAGE_SECONDS = 600
_VISIT_GRACE_SECONDS = 60  # nothing will come back for a job that is no session's


class SessionJob(Steps):
    """The job outlives this object. The session renews its lease, and in the end releases it."""

    def __init__(self, placing: Placing, ledger: Path) -> None:
        self._options = job_options(placing)
        super().__init__(placing)
        self._ledger, self._grace = Ledger(ledger), self._cluster.grace
        self._is_held, self._acquiring = False, threading.Lock()

    def acquire(self) -> None:
        with self._acquiring:
            if not self._is_held:
                job = self._find_or_submit()
                self._job = job.id
                self._wait_for(job)
                self._is_held = True

    def check(self) -> None:
        if self._job:
            super().check()

    def _lost(self, job: Job) -> JobLostError:
        self._is_held = False
        log = self._ledger.folder / "logs" / f"{job.id}_0_log.out"
        return JobLostError(
            job.fate,
            "Try again. If jobs fail at once, check that the nodes see this repository and Python.",
            log.read_text(errors="replace")[-4000:] if log.is_file() else "",
        )

    def _find_or_submit(self) -> Job:
        ledger, slot = self._ledger, self._placing.slot
        with ledger.locked(slot) as lock:
            if before := ledger.jobs().get(slot):
                for job in find_jobs(f"--user={os.getuid()}", f"--name={before.name}"):
                    if (job.is_running or job.is_queued) and ledger.lease(job).exists():
                        return job
                ledger.cancel(slot, before)  # it may be suspended, or about to be pre-empted
            job = ledger.begin(slot)
            try:
                options = self._options | {"job-name": job.name}
                number = submit(options, ledger.lease(job), self._grace, lock)
            except MachineError:
                with suppress(SlurmError):  # sbatch can time out on a job that was taken
                    ledger.cancel(slot, job)
                raise
            return replace(job, id=number, state="PENDING")

    def _wait_for(self, job: Job) -> None:
        began = heard = time.monotonic()
        self._note(job)
        while job.is_queued:
            time.sleep(min(0.2 + (time.monotonic() - began) / 10, _SLOWEST_POLL_SECONDS))
            try:
                now, heard = replace(find_job(job.id), name=job.name), time.monotonic()
            except SlurmError:  # a controller that restarts keeps its queue
                if time.monotonic() - heard > _OUTAGE_SECONDS:
                    raise
                continue
            if now != job:
                self._note(job := now)
        if not job.is_running:
            raise self._lost(job)

    def _note(self, job: Job) -> None:
        self._ledger.record(self._placing.slot, job)


class VisitJob(SessionJob):
    """For one command, such as `cuco check`. The job ends when this is closed."""

    def __init__(self, placing: Placing, folder: Path) -> None:
        super().__init__(placing, folder.absolute() / f"job-{secrets.token_hex(6)}")
        self._grace = min(self._grace, _VISIT_GRACE_SECONDS)
        self._closed = threading.Event()
        threading.Thread(target=self._keep_renewing, daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        with suppress(SlurmError):  # without its lease it ends anyway
            self._ledger.release()
        shutil.rmtree(self._ledger.folder, ignore_errors=True)

    def _keep_renewing(self) -> None:
        while not self._closed.wait(self._grace / 10):
            self._ledger.renew()

    def _note(self, job: Job) -> None:
        super()._note(job)
        if job.is_queued and job.has_reason:
            logging.getLogger(__name__).warning(job.wait)  # which goes to standard error
