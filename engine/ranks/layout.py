"""Gives each rank a card, from what the relays say of their hosts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from engine.errors import InputError
from engine.machine.gpus import Gpu
from engine.machine.placing import Placing
from engine.machine.shares import share_of
from engine.machine.target import NO_LSA_ACROSS_NODES, Target, choose_target, separate_lacking
from engine.machine.toolchain import Library
from engine.space.directive import Backend

_SLOTS = "Give each host as many slots, or tasks, as it has GPUs to use."


class Site(NamedTuple):
    """Where one relay has landed."""

    host: str
    gpus: list[Gpu]  # those that it can see
    no_gin: str | None  # why not


def check_request(placing: Placing) -> None:
    if placing.link == "pcie" or (placing.nodes or 1) > 1:
        raise InputError(
            "--link pcie and --nodes make nodes out of threads, so they take no launcher",
            "Drop them, or use --launcher threads. A launcher's nodes are its hosts.",
        )
    if placing.link and placing.target == "gpu":
        raise InputError(
            "--link applies only to shared-gpu", "Drop it, or use --target shared-gpu."
        )


def lay_out(
    placing: Placing,
    sites: Sequence[Site],
    nccl: Library,
    are_peers: Callable[[int, list[Gpu]], bool],
) -> Target:
    """On the gpu target its cards are in the ranks' order, and may end with a spare one.
    `are_peers` asks a rank's relay about some cards."""
    hosts, cards = _count_hosts(sites), _deal(placing, sites)
    is_short = len(cards) < placing.ranks
    may_share = placing.target == "auto" and hosts == 1 and (is_short or placing.link)
    if placing.target == "shared-gpu" or may_share:
        return _shared(placing, sites[0], hosts, nccl)
    if is_short:
        site = sites[len(cards)]
        raise InputError(
            f"no GPU is left for rank {len(cards)} on {site.host}, where it sees {len(site.gpus)}",
            f"{_SLOTS} Or use --target shared-gpu.",
        )
    if hosts > 1 or not are_peers(placing.ranks - 1, cards):
        cards = cards[: placing.ranks]
    if len(kinds := sorted({card.arch for card in cards[: placing.ranks]})) > 1:
        raise InputError(f"the ranks' GPUs are {' and '.join(kinds)}", "Choose GPUs of one kind.")
    each = placing.ranks // hosts
    is_meshed = all(are_peers(at, cards[at : at + each]) for at in range(0, placing.ranks, each))
    no_gin = next((site.no_gin for site in sites if site.no_gin), None)
    lacking = separate_lacking(nccl, no_gin, is_meshed)
    if hosts > 1:
        lacking[Backend.LSA] = NO_LSA_ACROSS_NODES
        if no_gin:
            lacking[Backend.COPY_ENGINE] = "across nodes, one-sided host calls need RDMA"
    return Target(
        "gpu", None, placing.ranks, tuple(cards), lacking, hosts, placing.cluster.launcher
    )


def _count_hosts(sites: Sequence[Site]) -> int:
    runs = [(host, len(list(run))) for host, run in groupby(site.host for site in sites)]
    if len(dict(runs)) < len(runs) or len({count for _, count in runs}) > 1:
        layout = ", ".join(f"{count} on {host}" for host, count in runs)
        raise InputError(
            f"each host must get an equal run of consecutive ranks, and they fell {layout}", _SLOTS
        )
    return len(runs)


def _deal(placing: Placing, sites: Sequence[Site]) -> list[Gpu]:
    """Each rank's first free card, until one finds none. Then one more, for the check on another
    rank count."""
    cards: list[Gpu] = []
    for site in (*sites, sites[-1]):
        if not (free := [gpu for gpu in _own(placing, site) if gpu not in cards]):
            break
        cards.append(free[0])
    return cards


def _own(placing: Placing, site: Site) -> list[Gpu]:
    """As for threads, `auto` shares a card only on a host that has too few for one evaluation."""
    has_enough = placing.target == "auto" and not placing.link and len(site.gpus) >= placing.ranks
    is_separate = placing.target == "gpu" or has_enough
    return share_of(site.gpus, placing, placing.ranks if is_separate else 1)


def _shared(placing: Placing, site: Site, hosts: int, nccl: Library) -> Target:
    if hosts > 1:
        raise InputError(
            f"shared-gpu is one card, but the ranks fell on {hosts} hosts", "Use --target gpu."
        )
    alone = Placing("shared-gpu", placing.link, placing.ranks)
    target = choose_target(alone, _own(placing, site), nccl)
    reason = "on a shared GPU, GIN needs the ranks to be threads of one process"
    lacking = {**target.lacking, Backend.GIN: reason, Backend.HYBRID: reason}
    return replace(target, lacking=lacking, launcher=placing.cluster.launcher)
