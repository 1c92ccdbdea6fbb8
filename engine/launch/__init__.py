"""Runs a program once for each rank, under mpirun or Slurm."""

from pathlib import Path

from engine.launch.launcher import Launcher
from engine.launch.mpirun import Mpirun
from engine.launch.ranks import rank_of
from engine.launch.slurm import SessionJob, VisitJob
from engine.launch.srun import Srun
from engine.machine.placing import Placing

__all__ = ["Launcher", "open_launcher", "rank_of"]


def open_launcher(placing: Placing, folder: Path) -> Launcher:
    """Nothing is started or submitted yet. Every host must see `folder`.

    Where the ranks are usually threads, a program that needs processes gets mpirun.
    """
    if placing.cluster.launcher != "slurm":
        return Srun(placing) if placing.cluster.launcher == "srun" else Mpirun(placing)
    if placing.ledger:
        return SessionJob(placing, Path(placing.ledger))
    return VisitJob(placing, folder)
