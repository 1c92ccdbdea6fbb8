"""A folder that records the Slurm jobs that we have submitted, one for each slot.

A job's name is written before it is submitted, so no crash leaves a job that cannot be found. It
also has a lease, a file without which it ends by itself.
"""

import fcntl
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from engine.launch.squeue import Job, ask

UNSENT = "SUBMITTING"


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def jobs(self) -> dict[int, Job]:
        """By slot, as they were last seen."""
        found = {}
        for path in self.folder.glob("*.json"):
            with suppress(FileNotFoundError):
                found[int(path.stem)] = Job(**json.loads(path.read_bytes()))
        return dict(sorted(found.items()))

    def begin(self, slot: int) -> Job:
        job = Job("", UNSENT, "None", f"cuco-{secrets.token_hex(6)}")
        self.record(slot, job)
        self.lease(job).touch()
        return job

    def record(self, slot: int, job: Job) -> None:
        with (new := self.folder / f"{slot}.{secrets.token_hex(4)}.new").open("w") as file:
            json.dump(asdict(job), file)
            file.flush()
            os.fsync(file.fileno())
        new.replace(self.folder / f"{slot}.json")

    def lease(self, job: Job) -> Path:
        return self.folder / f"{job.name}.lease"

    def renew(self) -> None:
        for path in self.folder.glob("*.lease"):
            with suppress(OSError):  # it was released meanwhile, or the file server is away
                os.utime(path)

    @contextmanager
    def locked(self, slot: int) -> Iterator[int]:
        """A child that inherits the descriptor keeps the lock, if we die or are interrupted."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.folder / f"{slot}.lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield file.fileno()

    def cancel(self, slot: int, job: Job) -> None:
        """Hold the slot's lock. If Slurm does not answer, the record stays for another try."""
        self.lease(job).unlink(missing_ok=True)
        # By name, because its id may be unknown, or by now another job's.
        ask("scancel", f"--user={os.getuid()}", f"--name={job.name}")
        (self.folder / f"{slot}.json").unlink(missing_ok=True)

    def release(self, first_slot: int = 0) -> None:
        jobs = {slot: job for slot, job in self.jobs().items() if slot >= first_slot}
        for job in jobs.values():  # first, in case Slurm does not answer
            self.lease(job).unlink(missing_ok=True)
        for slot, job in jobs.items():
            with self.locked(slot):
                self.cancel(slot, job)
