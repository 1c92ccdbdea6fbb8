"""Job steps in a Slurm allocation."""

import os
import re
from contextlib import suppress
from functools import cached_property
from itertools import cycle, islice

from engine.errors import InputError, JobLostError
from engine.evaluate.placing import Placing
from engine.launch.launcher import Launcher, find_program, inherited
from engine.launch.seats import take_seats
from engine.launch.squeue import INSTALL, Job, SlurmError, ask, find_job

# The rest of Slurm's variables describe the step that we may be in, and srun would obey them.
_FOR_SRUN = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_MPI_TYPE", "PMIX_MCA_*", "OMPI_MCA_*")


class Steps(Launcher):
    def __init__(self, placing: Placing) -> None:
        super().__init__(placing)
        self._program, self._job = find_program("srun", INSTALL), ""

    def check(self) -> None:
        with suppress(SlurmError):  # steps go on while the controller is away
            if not (job := find_job(self._job)).is_running:
                raise self._lost(job)

    def _lost(self, job: Job) -> JobLostError:
        return JobLostError(job.fate, "Get another allocation, and run cuco in that.")

    def _start(self, ranks: int, variables: list[str]) -> list[str]:
        assert self._job, "acquire() comes first"
        return [
            *(self._program, f"--jobid={self._job}", f"--ntasks={ranks}", "--job-name=cuco"),
            # Several workers live at once, each with the run of the allocation's cores.
            *("--overlap", "--cpu-bind=none", "--kill-on-bad-exit=1", "--quiet"),
            *self._hosts(ranks),
            *self._mpi,
            f"--export={','.join(['HOME', 'LC_ALL', *self._environment(), *variables])}",
            *self._cluster.args,
        ]

    def _hosts(self, ranks: int) -> list[str]:
        hosts = [seat.host for seat in islice(cycle(self._seats), ranks)]
        if len(set(hosts)) == 1:
            return ["--nodes=1", f"--nodelist={hosts[0]}"]
        return [f"--nodelist={','.join(hosts)}", "--distribution=arbitrary"] if hosts else []

    @cached_property
    def _mpi(self) -> list[str]:
        """Without a way to find each other, an MPI program's ranks each run as a world of one."""
        if "SLURM_MPI_TYPE" in os.environ or any(w.startswith("--mpi") for w in self._cluster.args):
            return []
        if not re.search(r"MpiDefault\s*= (none|\(null\))", ask("scontrol", "show", "config")):
            return []
        offered = ask("srun", "--mpi=list")
        return [f"--mpi={kind}" for kind in ("pmix", "pmi2") if kind in offered][:1]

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

    def acquire(self) -> None:
        self.check()


def _own_slots() -> dict[str, int]:
    hosts = ask("scontrol", "show", "hostnames", os.environ.get("SLURM_JOB_NODELIST", "")).split()
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_TASKS_PER_NODE", ""))
    counts = [int(count) for count, times in runs for _ in range(int(times or 1))]
    return dict(zip(hosts, counts, strict=False))
