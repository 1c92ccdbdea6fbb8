"""Which cards a standalone program's ranks get. They are always processes."""

import os
from dataclasses import replace
from pathlib import Path

from engine.cluster import ClusterSettings
from engine.errors import InputError, MachineError
from engine.evaluate.results import RejectedError
from engine.launch.hostfile import read_hostfile
from engine.launch.seats import by_host, take_seats
from engine.machine import gpus
from engine.machine.placing import Placing
from engine.machine.target import NO_LSA_ACROSS_NODES, Target, choose_target
from engine.machine.toolchain import Library
from engine.space.directive import Backend
from engine.standalone.ranks import Ranks, is_local

_NO_GIN = dict.fromkeys(
    (Backend.GIN, Backend.HYBRID), "on a shared GPU, GIN needs ranks that are threads of a harness"
)
_ASK = ("nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader")
_ASK_SECONDS = 120


def choose_cards(placing: Placing, nccl: Library) -> tuple[Target, str]:
    """The target, and its hardware in words."""
    if placing.link == "pcie" or placing.nodes:
        raise InputError(
            "a standalone program cannot use --link pcie, or --nodes on a GPU",
            "Drop it, or use --target emulator.",
        )
    target, hardware = _here(placing, nccl) if is_local(placing) else _elsewhere(placing)
    lacking = {**target.lacking, **(_NO_GIN if target.shared else {})}
    return replace(target, link=None, lacking=lacking), hardware


def architecture(target: Target, ranks: Ranks) -> str:
    """Where the cards are on other hosts, it takes a run there."""
    if target.gpus:
        return target.gpus[0].arch
    remedy = "Check that the launcher reaches hosts that have a GPU, and nvidia-smi on PATH."
    try:
        outputs, problem, log = ranks.outputs(_ASK, _ASK_SECONDS)
    except RejectedError as error:
        raise MachineError(str(error), remedy, error.log) from None
    found = {word.replace(".", "") for output in outputs for word in output.split()}
    if problem or len(found) != 1 or not min(found).isdigit():
        raise MachineError("the ranks' hosts do not all have one kind of GPU", remedy, log)
    return f"sm_{found.pop()}"


def _here(placing: Placing, nccl: Library) -> tuple[Target, str]:
    one_host = replace(placing, cluster=ClusterSettings(parallel=placing.cluster.parallel))
    target = choose_target(one_host, gpus.find_gpus(), nccl)
    return replace(target, gpus=target.gpus[: placing.ranks]), target.hardware


def _elsewhere(placing: Placing) -> tuple[Target, str]:
    """This host may have no card, and a job may be hours away. So the key names the place."""
    cluster, ranks = placing.cluster, placing.ranks
    if cluster.hostfile:
        path = Path(cluster.hostfile)
        seats = take_seats(read_hostfile(path), placing, str(path), "Give it more slots.")
        nodes, place = len(by_host(seats)), f"the hosts of {path.name}"
    elif cluster.launcher == "slurm":
        nodes = -(-ranks // (cluster.ranks_per_node or ranks))
        place = f"Slurm's {cluster.partition or 'default'} partition"
    else:
        nodes = min(ranks, int(os.environ.get("SLURM_JOB_NUM_NODES", "1")))
        place = f"Slurm's {os.environ.get('SLURM_JOB_PARTITION', 'default')} partition"
    lacking = {Backend.LSA: NO_LSA_ACROSS_NODES} if nodes > 1 else {}
    name = "shared-gpu" if placing.target == "shared-gpu" or placing.link else "gpu"
    return Target(name, None, ranks, (), lacking, ranks if ranks % nodes else nodes), place
