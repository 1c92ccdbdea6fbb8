"""Open MPI's mpirun, and Hydra, which is MPICH's."""

import os
import subprocess
from functools import cache
from pathlib import Path

from engine.errors import InputError, MachineError
from engine.launch.hostfile import read_hostfile
from engine.launch.launcher import Launcher, find_program, inherited
from engine.launch.seats import by_host, take_seats
from engine.machine.placing import Placing

_INSTALL = "Put Open MPI or MPICH on PATH, for example with `apt-get install openmpi-bin`."
_FOR_MPIRUN = (
    *("HOME", "USER", "LOGNAME", "SSH_AUTH_SOCK", "KRB5CCNAME", "SLURM_*"),
    *("OMPI_MCA_*", "OPAL_*", "PMIX_MCA_*", "PRTE_MCA_*", "HYDRA_*", "MPIR_CVAR_*", "I_MPI_*"),
)


class Mpirun(Launcher):
    def __init__(self, placing: Placing) -> None:
        super().__init__(placing)
        if path := self._cluster.hostfile:
            remedy = "Give each host a slot for each of its GPUs, or lower --ranks or --parallel."
            self._seats = take_seats(read_hostfile(Path(path)), placing, path, remedy)
        elif self._cluster.launcher == "mpirun" and self._cluster.parallel > 1 and _is_allocated():
            raise InputError(  # it would start every evaluation on the same GPUs
                "mpirun cannot share out a Slurm allocation between evaluations that run at once",
                "Use --launcher srun, or name its hosts with --hostfile.",
            )
        self._program = find_program("mpirun", _INSTALL)
        self._is_hydra = _is_hydra(self._program)

    def _start(self, ranks: int, variables: list[str]) -> list[str]:
        # Unasked, Hydra forwards every variable and binds nothing.
        options = [] if self._is_hydra else self._for_open_mpi(variables)
        if self._seats:
            hosts = ",".join(f"{host}:{count}" for host, count in by_host(self._seats).items())
            options += ["-hosts" if self._is_hydra else "--host", hosts]
        return [self._program, *options, *self._cluster.args, "-n", str(ranks)]

    def _for_open_mpi(self, variables: list[str]) -> list[str]:
        # It counts cores, where we count GPUs.
        options = ["--oversubscribe", *(["--allow-run-as-root"] if os.geteuid() == 0 else [])]
        # Bound to one core, a rank would take turns with NCCL's proxy thread. And a host's ranks
        # must be consecutive.
        for option, value in (("bind-to", "none"), ("map-by", "slot")):
            if not any(word.lstrip("-").startswith(option) for word in self._cluster.args):
                options += [f"--{option}", value]
        return [*options, *(word for name in variables for word in ("-x", name))]

    def _environment(self) -> dict[str, str]:
        # Else it waits a second between the signals with which it ends the ranks.
        env = {"OMPI_MCA_odls_base_sigkill_timeout": "0"}
        if _is_offline():  # as in a container with no network, where Open MPI 4 would not start
            env["OMPI_MCA_oob_tcp_if_include"] = "lo"
        return env | inherited(_FOR_MPIRUN)


def _is_allocated() -> bool:
    return "SLURM_JOB_ID" in os.environ


def _is_offline() -> bool:
    try:
        routes = Path("/proc/net/route").read_text().splitlines()[1:]
    except OSError:
        return False
    return all(route.startswith("lo\t") for route in routes)


@cache
def _is_hydra(program: str) -> bool:
    done = subprocess.run([program, "--version"], capture_output=True, text=True, errors="replace")
    said = done.stdout + done.stderr
    if "HYDRA" in said or "Intel(R) MPI" in said:
        return True
    if "Open MPI" in said or "OpenRTE" in said:
        return False
    raise MachineError(f"{program} is neither Open MPI's nor MPICH's", _INSTALL, said)
