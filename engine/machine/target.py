"""Where ranks run, what they can use there, and the environment that makes it so."""

import os
from dataclasses import dataclass
from pathlib import Path

from engine.errors import InputError, VersionError
from engine.machine.gpus import Gpu, all_are_peers
from engine.machine.network import why_no_gin
from engine.machine.placing import Placing
from engine.machine.shares import share_of
from engine.machine.toolchain import UPGRADE_NCCL, Library, dotted
from engine.space.directive import Backend
from engine.space.legality import Lacking

SHARED_GPU_NCCL = (2, 30, 3)
LOOPBACK_NCCL = (2, 30, 5)
ONE_SIDED_NCCL = (2, 29, 0)
# Every rank keeps several streams busy, and a GPU has 32 hardware queues for them.
MAX_SHARED_RANKS = 8
# NCCL takes many SMs for each rank, and a collective hangs unless all ranks' blocks are resident.
NCCL_BLOCKS = 96
NO_LSA_ACROSS_NODES = "LSA does not reach across nodes"


@dataclass(frozen=True)
class Target:
    name: str
    link: str | None
    ranks: int
    gpus: tuple[Gpu, ...]
    lacking: Lacking
    nodes: int = 1  # each has an equal run of consecutive ranks, and LSA stays within it
    launcher: str = "threads"

    @property
    def shared(self) -> bool:
        return self.name == "shared-gpu"

    @property
    def timing(self) -> str:
        return timing_of(self.name)

    @property
    def hardware(self) -> str:
        card = self.gpus[0].name
        if self.launcher != "threads":
            hosts = f" on {self.nodes} hosts" if self.nodes > 1 else ""
            cards = card if self.shared else f"{self.ranks} x {card}{hosts}"
            return f"{cards} ({self.launcher})"
        if not self.shared:
            return f"{self.ranks} x {card}"
        is_usual = self.nodes == usual_nodes(self.link, self.ranks)
        return card if is_usual else f"{card} ({self.nodes}-node layout)"

    @property
    def most_ranks(self) -> int:
        return MAX_SHARED_RANKS if self.shared else len(self.gpus)

    def environment(self, plugin: Path | None) -> dict[str, str]:
        env = {
            "CUDA_VISIBLE_DEVICES": ",".join(gpu.uuid for gpu in self.gpus),
            "CUDA_DEVICE_MAX_CONNECTIONS": "32",
            # A kernel loaded at its first launch can block behind one that spins.
            "CUDA_MODULE_LOADING": "EAGER",
            "NCCL_DEBUG": "WARN",
        }
        if not self.shared:  # a real network needs its owner's settings
            return env | {k: v for k, v in os.environ.items() if k.startswith("NCCL_")}
        env |= {"NCCL_MULTI_RANK_GPU_ENABLE": "1", "NCCL_SOCKET_IFNAME": "lo"}
        env["CUCO_NCCL_BLOCKS"] = str(NCCL_BLOCKS)  # for the harness's check on another rank count
        if self.ranks > 2:
            env["NCCL_MAX_CTAS"] = str(NCCL_BLOCKS // self.ranks)
        if plugin:
            env |= {"NCCL_RMA_PLUGIN": str(plugin), "CUCO_LOOPBACK_LINK": str(self.link)}
        if self.link == "pcie" or self.nodes > 1:
            # NCCL takes the greatest common divisor of this and a communicator's size, so it suits
            # the check on another rank count too. Only GIN joins the nodes.
            env |= {"NCCL_LSA_TEAM_SIZE": str(self.ranks // self.nodes), "NCCL_RMA_DISABLE": "1"}
        return env


def timing_of(target: str) -> str:
    return "measured (shared GPU)" if target == "shared-gpu" else "measured"


def choose_target(placing: Placing, gpus: list[Gpu], nccl: Library) -> Target:
    name, link, ranks = placing.target, placing.link, placing.ranks
    if name == "auto":
        name = "gpu" if len(gpus) >= ranks and link is None else "shared-gpu"
    if name == "shared-gpu":
        nodes = placing.node_count(usual_nodes(link, ranks))
        return _shared(link or "hbm", ranks, nodes, share_of(gpus, placing, 1)[0], nccl)
    if placing.nodes:
        raise InputError(
            "--nodes applies only to shared-gpu and the emulator; the gpu target is one host",
            "Drop it, or use --target shared-gpu.",
        )
    if link is not None:
        raise InputError(
            "--link applies only to shared-gpu", "Drop it, or use --target shared-gpu."
        )
    if len(gpus) < ranks:
        raise InputError(
            f"{ranks} ranks need {ranks} GPUs on the gpu target, and {len(gpus)} can be seen",
            "Use --target shared-gpu, or fewer --ranks.",
        )
    return _separate(ranks, share_of(gpus, placing, ranks), nccl)


def shared_lacking(link: str, ranks: int, nodes: int) -> dict[Backend, str]:
    """What the layout of a shared GPU rules out."""
    if link == "pcie":
        legal = (Backend.GIN, Backend.HYBRID) if 1 < nodes < ranks else (Backend.GIN,)
        reason = "on the pcie link only GIN crosses the slow path"
        return {backend: reason for backend in Backend if backend not in legal}
    if nodes == 1:
        return {}
    return {
        Backend.LSA: NO_LSA_ACROSS_NODES,
        Backend.COPY_ENGINE: "on a shared GPU, one-sided host calls do not reach across nodes",
    }


def usual_nodes(link: str | None, ranks: int) -> int:
    return ranks if link == "pcie" else 1


def _shared(link: str, ranks: int, nodes: int, gpu: Gpu, nccl: Library) -> Target:
    if link == "pcie" and nodes == 1 < ranks:
        raise InputError(
            "the pcie link joins nodes, so it needs at least two", "Raise --nodes, or drop it."
        )
    needed = LOOPBACK_NCCL if link == "pcie" or nodes > 1 else SHARED_GPU_NCCL
    if nccl.version < needed:
        raise VersionError(
            f"{nccl.binary} is NCCL {dotted(nccl.version)}, and shared-gpu on {link} needs "
            f"{dotted(needed)} or later",
            UPGRADE_NCCL,
        )
    if ranks > MAX_SHARED_RANKS:
        raise InputError(
            f"one GPU holds at most {MAX_SHARED_RANKS} ranks", "Use fewer --ranks, or --target gpu."
        )
    lacking = shared_lacking(link, ranks, nodes)
    if nccl.version < LOOPBACK_NCCL:
        reason = f"GIN on a shared GPU needs NCCL {dotted(LOOPBACK_NCCL)} or later"
        lacking = dict.fromkeys((Backend.GIN, Backend.HYBRID), reason)
    return Target("shared-gpu", link, ranks, (gpu,), lacking, nodes)


def _separate(ranks: int, gpus: list[Gpu], nccl: Library) -> Target:
    used = gpus[: ranks + 1]  # one more, for the check on another rank count
    if not all_are_peers(used):
        used = used[:ranks]
    lacking = separate_lacking(nccl, why_no_gin(), all_are_peers(used))
    return Target("gpu", None, ranks, tuple(used), lacking)


def separate_lacking(nccl: Library, no_gin: str | None, are_peers: bool) -> dict[Backend, str]:
    """What is ruled out where each rank has a GPU."""
    lacking = {}
    if nccl.version < ONE_SIDED_NCCL:
        lacking[Backend.COPY_ENGINE] = "one-sided host calls need NCCL 2.29 or later"
    if no_gin:
        lacking |= dict.fromkeys((Backend.GIN, Backend.HYBRID), no_gin)
    if not are_peers:
        direct = (Backend.LSA, Backend.COPY_ENGINE, Backend.HYBRID)
        lacking |= dict.fromkeys(direct, "these GPUs cannot reach each other's memory")
    return lacking
