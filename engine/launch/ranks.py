"""How a launched process learns which rank it is."""

from collections.abc import Mapping
from typing import NamedTuple

from engine.errors import MachineError

# Slurm's come last, because mpirun inside an allocation passes on those of its own daemon.
_VARIABLES = (
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK"),
    ("PMI_RANK", "MPI_LOCALRANKID"),
    ("SLURM_PROCID", "SLURM_LOCALID"),
)
RANK_IN_SHELL = "${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-$SLURM_PROCID}}"


class Rank(NamedTuple):
    rank: int
    local: int  # among those on its host, and so the index of its GPU


def rank_of(environ: Mapping[str, str]) -> Rank:
    for rank, local in _VARIABLES:
        if rank in environ and local in environ:
            return Rank(int(environ[rank]), int(environ[local]))
    raise MachineError(
        "the launcher did not tell this process its rank",
        "Use Open MPI's or MPICH's mpirun, or Slurm.",
    )
