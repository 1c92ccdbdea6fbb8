"""Asks Slurm about jobs, and cancels them."""

import os
import subprocess
from dataclasses import dataclass

from engine.errors import MachineError
from engine.launch.launcher import find_program

INSTALL = "Run cuco on a host of the Slurm cluster, or choose another --launcher."
_QUEUED = ("PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD")
_FATES = {
    "PREEMPTED": "was pre-empted",
    "CANCELLED": "was cancelled",
    "TIMEOUT": "ran out of time",
    "PENDING": "went back to the queue",
    "SUSPENDED": "was suspended",
    "NODE_FAIL": "lost a node",
    "OUT_OF_MEMORY": "ran out of memory",
    "FAILED": "failed",
    **dict.fromkeys(("COMPLETING", "COMPLETED", "GONE"), "has ended"),
}
_FIELDS = "--Format=JobID:0|,State:0|,PreemptTime:0|,Reason:0|,Name:0"
_ANSWER_SECONDS = 60


class SlurmError(MachineError):
    """A command of Slurm's has failed, which says nothing of the job."""


@dataclass(frozen=True)
class Job:
    id: str
    state: str
    reason: str
    name: str

    @property
    def is_running(self) -> bool:
        return self.state == "RUNNING"

    @property
    def is_queued(self) -> bool:
        return self.state in _QUEUED

    @property
    def has_reason(self) -> bool:
        return self.reason not in ("", "None")

    @property
    def wait(self) -> str:
        return f"waiting for Slurm job {self.id} ({self.reason if self.has_reason else 'queued'})"

    @property
    def fate(self) -> str:
        fate = _FATES.get(self.state, f"is in the state {self.state}")
        return f"Slurm job {self.id} {fate}"


def ask(program: str, *arguments: str) -> str:
    # A person's defaults for these commands would filter what we see, or cancel.
    env = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
    env["SLURM_TIME_FORMAT"] = "standard"
    remedy = "See whether `squeue` works here."
    try:
        done = subprocess.run(
            [find_program(program, INSTALL), *arguments],
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_ANSWER_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise SlurmError(f"{program} gave no answer in {_ANSWER_SECONDS} s", remedy) from None
    if done.returncode:
        raise SlurmError(f"{program} failed: {done.stderr.strip()}", remedy)
    return done.stdout


def find_jobs(*filters: str) -> list[Job]:
    """Slurm lists one that has ended for a few minutes more."""
    try:
        text = ask("squeue", "--noheader", "--all", "--states=all", _FIELDS, *filters)
    except SlurmError as error:
        if "Invalid job id" in error.cause:
            return []
        raise
    return [_job(*line.split("|", 4)) for line in text.splitlines() if line.count("|") >= 4]


def _job(number: str, state: str, preempted: str, reason: str, name: str) -> Job:
    # In a partition's grace time a job still runs, but its steps have been told to end.
    is_preempted = state in ("RUNNING", "COMPLETING") and preempted[:1].isdigit()
    return Job(number, "PREEMPTED" if is_preempted else state, reason, name)


def find_job(number: str) -> Job:
    return next(iter(find_jobs(f"--jobs={number}")), Job(number, "GONE", "None", ""))
