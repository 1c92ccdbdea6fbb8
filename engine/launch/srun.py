"""Job steps in a Slurm allocation."""

import os
import re

from engine.errors import InputError, JobLostError
from engine.evaluate.placing import Placing
from engine.launch.launcher import Launcher, find_program, inherited
from engine.launch.seats import take_seats
from engine.launch.squeue import INSTALL, ask, find_job

# The rest of Slurm's variables describe the step that we may be in, and srun would obey them.
_FOR_SRUN = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_MPI_TYPE", "PMIX_MCA_*", "OMPI_MCA_*")


class Steps(Launcher):
    _job: str

    def __init__(self, placing: Placing) -> None:
        super().__init__(placing)
        self._program = find_program("srun", INSTALL)

    def check(self) -> None:
        if not (job := find_job(self._job)).is_running:
            raise JobLostError(f"Slurm job {job.id} is {job.state.lower()}", self._remedy())

    def _remedy(self) -> str:
        return "Get another allocation, and run cuco in that."

    def _start(self, ranks: int, variables: list[str]) -> list[str]:
        hosts = [seat.host for seat in self._seats[:ranks]]
        return [
            *(self._program, f"--jobid={self._job}", f"--ntasks={ranks}", "--job-name=cuco"),
            # Several workers live at once, each with the run of the allocation's cores.
            *("--overlap", "--cpu-bind=none", "--kill-on-bad-exit=1", "--quiet"),
            *([f"--nodelist={','.join(hosts)}", "--distribution=arbitrary"] if hosts else []),
            f"--export={','.join(['HOME', 'LC_ALL', *self._environment(), *variables])}",
            *self._cluster.args,
        ]

    def _environment(self) -> dict[str, str]:
        return inherited(_FOR_SRUN)


class Srun(Steps):
    """In the allocation that the user has started us in."""

    def __init__(self, placing: Placing) -> None:
        if not (job := os.environ.get("SLURM_JOB_ID")):
            raise InputError(
                "--launcher srun needs a Slurm allocation, and SLURM_JOB_ID is not set",
                "Run cuco under salloc or sbatch, or let it submit a job with --launcher slurm.",
            )
        super().__init__(placing)
        self._job = job
        remedy = "Ask Slurm for a task for each GPU, with --ntasks-per-node."
        self._seats = take_seats(_own_slots(), placing, f"Slurm job {job}", remedy)


def _own_slots() -> dict[str, int]:
    hosts = ask("scontrol", "show", "hostnames", os.environ.get("SLURM_JOB_NODELIST", "")).split()
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_TASKS_PER_NODE", ""))
    counts = [int(count) for count, times in runs for _ in range(int(times or 1))]
    return dict(zip(hosts, counts, strict=False))
