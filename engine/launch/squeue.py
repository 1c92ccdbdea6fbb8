"""Asks Slurm about jobs, and cancels them."""

import os
import subprocess
from dataclasses import dataclass

from engine.errors import MachineError
from engine.launch.launcher import find_program

INSTALL = "Run cuco on a host of the Slurm cluster, or choose another --launcher."
_QUEUED = ("PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD")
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


def ask(program: str, *arguments: str) -> str:
    # A person's defaults for these commands would filter what we see, or cancel.
    env = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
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
        text = ask(
            "squeue", "--noheader", "--all", "--states=all", "--format=%i|%T|%r|%j", *filters
        )
    except SlurmError as error:
        if "Invalid job id" in error.cause:
            return []
        raise
    return [Job(*line.split("|", 3)) for line in text.splitlines() if line.count("|") >= 3]


def find_job(number: str) -> Job:
    return next(iter(find_jobs(f"--jobs={number}")), Job(number, "GONE", "None", ""))
