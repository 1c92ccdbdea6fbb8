"""Shares out this host's GPUs between evaluations that run at once."""

from engine.errors import InputError
from engine.machine.gpus import Gpu
from engine.machine.placing import Placing


def share_of(gpus: list[Gpu], placing: Placing, needed: int) -> list[Gpu]:
    """At least `needed` for `placing.slot`, which no other slot gets. They are neighbours, since
    those are the likeliest to be linked. A hostfile's or a job's are for the launcher to share."""
    cluster, slots = placing.cluster, placing.cluster.parallel
    if slots == 1 or cluster.hostfile or cluster.launcher in ("srun", "slurm"):
        return gpus
    if (each := len(gpus) // slots) < needed:
        raise InputError(
            f"{slots} evaluations at once need {slots * needed} GPUs, {needed} each, and "
            f"{len(gpus)} can be seen",
            f"Use --parallel {max(1, len(gpus) // needed)}. Sharing a GPU would spoil their times.",
        )
    return gpus[placing.slot * each :][:each]
