"""How a launched process learns which rank it is."""

from collections.abc import Mapping

from engine.errors import MachineError

# Slurm's comes last, because mpirun inside an allocation passes on that of its own daemon.
_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID")
RANK_IN_SHELL = "${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-$SLURM_PROCID}}"


def rank_of(environ: Mapping[str, str]) -> int:
    for name in _VARIABLES:
        if name in environ:
            return int(environ[name])
    raise MachineError(
        "the launcher did not tell this process its rank",
        "Use Open MPI's or MPICH's mpirun, or Slurm.",
    )
