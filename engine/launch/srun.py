"""Job steps in a Slurm allocation."""

import os
import re
from contextlib import suppress
from functools import cached_property
from itertools import cycle, islice

from engine.errors import InputError, JobLostError
from engine.launch.launcher import Launcher, find_program, inherited
from engine.launch.seats import take_seats
from engine.launch.squeue import INSTALL, Job, SlurmError, ask, find_job
from engine.machine.placing import Placing

# The rest of Slurm's variables describe the step that we may be in, and srun would obey them.
_FOR_SRUN = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_MPI_TYPE", "PMIX_MCA_*", "OMPI_MCA_*")
_SHARE = re.compile(r"^[ \t]+Nodes=(\S+) CPU_IDs=.* GRES=(.*)$", re.MULTILINE)
_GPUS = re.compile(r"\bgpu(?::[^:,(]+)?:(\d{1,4})(?=[(,]|$)")  # as in gpu:h100:4(IDX:0-3)


class _AllocationEndedError(JobLostError):
    """It was the user's, so there is no other to be had."""

    tries = 1

    def last_words(self) -> tuple[str, str]:
        return self.cause, "Get another allocation, and run `cuco resume` in that."


class Steps(Launcher):
    def __init__(self, placing: Placing) -> None:
        super().__init__(placing)
        self._program, self._job = find_program("srun", INSTALL), ""

    def check(self) -> None:
        with suppress(SlurmError):  # steps go on while the controller is away
            if not (job := find_job(self._job)).is_running:
                raise self._lost(job)

    def _lost(self, job: Job) -> JobLostError:
        return _AllocationEndedError(job.fate, "Get another allocation, and run cuco in that.")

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
        if not hosts:
            return []
        # An allocation may have fewer tasks and cores than GPUs.
        if len(set(hosts)) == 1:
            return ["--overcommit", f"--nodelist={hosts[0]}", "--nodes=1"]
        return ["--overcommit", f"--nodelist={','.join(hosts)}", "--distribution=arbitrary"]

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
        self.check()
        remedy = "Ask Slurm for a GPU for each rank, or lower --ranks or --parallel."
        self._seats = take_seats(_slots_of(job), placing, f"Slurm job {job}", remedy)

    def acquire(self) -> None:
        self.check()


def _slots_of(job: str) -> dict[str, int]:
    """Each host's GPUs, or its tasks where Slurm does not count GPUs."""
    hosts, gpus = list[str](), dict[str, int]()
    for names, gres in _SHARE.findall(ask("scontrol", "show", "job", "--details", job)):
        hosts += (some := ask("scontrol", "show", "hostnames", names).split())
        if count := sum(map(int, _GPUS.findall(gres))):
            gpus |= dict.fromkeys(some, count)
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_TASKS_PER_NODE", ""))
    tasks = [int(count) for count, times in runs for _ in range(int(times or 1))]
    return gpus or dict(zip(hosts, tasks, strict=False))
