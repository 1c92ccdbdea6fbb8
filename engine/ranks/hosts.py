"""The hosts that a launcher has given a cascade: their cards, and workers that span them."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from pathlib import Path

from engine.confine import sandbox
from engine.errors import MachineError
from engine.launch import open_launcher
from engine.launch.launcher import inherited
from engine.machine.gpus import Gpu
from engine.machine.occupancy import Load
from engine.machine.placing import Placing
from engine.machine.toolchain import Library
from engine.ranks.joined import Joined
from engine.ranks.layout import Site, check_request, lay_out
from engine.ranks.relays import Relays
from engine.ranks.wire import Message, Wire


class Hosts:
    """The launcher runs once. Each worker's processes are started by the relays, so a worker costs
    no job step, and a candidate that crashes takes no launcher down with it."""

    def __init__(self, placing: Placing, nccl: Library, folder: Path) -> None:
        """It blocks while a job is queued. Every host must see `folder`."""
        check_request(placing)
        self._forward, self._ranks = placing.cluster.forward, placing.ranks
        with ExitStack() as stack:
            launcher = stack.enter_context(closing(open_launcher(placing, folder)))
            launcher.acquire()
            relays = Relays(launcher, placing.ranks, folder, placing.cluster.launcher == "mpirun")
            self._relays = stack.enter_context(closing(relays))
            self._sites = [_site(relays.ask(rank, "survey")) for rank in range(placing.ranks)]
            self.target = lay_out(placing, self._sites, nccl, self._are_peers)
            self._closing = stack.pop_all()

    def start(
        self, harness: Path, worlds: Sequence[int], env: Mapping[str, str], most_programs: int
    ) -> Joined:
        """`worlds` are the rank counts that it can run, in rising order."""
        # NCCL's health service would open a port, and take a frozen rank for a dead one.
        env = {"NCCL_RAS_ENABLE": "0"} | inherited(self._forward) | dict(env)
        if self.target.nodes == 1:
            env = {"NCCL_SOCKET_IFNAME": "lo"} | env
        env.pop("NCCL_COMM_ID", None)  # several workers live at once, and cannot share a port
        request = {"program": str(harness), "worlds": worlds, "most_programs": most_programs}

        def start(is_walled: bool) -> list[Wire]:
            common = request | {"worker": secrets.token_hex(8), "is_walled": is_walled}
            seats = (self._seat(rank, worlds[-1], env) for rank in range(worlds[-1]))
            return [self._relays.send_on(at, "harness", **common, **seat) for at, seat in seats]

        return Joined(self._relays, start, worlds)

    @contextmanager
    def holding(self) -> Iterator[None]:
        """A card's lock is on its own host. All sessions take them in one order."""
        with ExitStack() as held:
            for rank, cards in self._cards_by_host():
                wire = held.enter_context(closing(self._relays.send_on(rank, "hold", cards=cards)))
                wire.socket.settimeout(None)
                self._relays.answer(wire, rank)
            yield

    def loads(self) -> list[Load]:
        return [
            Load(f"{card} of {self._sites[rank].host}", *use)
            for rank, cards in self._cards_by_host()
            for card, *use in self._relays.ask(rank, "loads", cards=cards)["loads"]
        ]

    def close(self) -> None:
        self._closing.close()

    def _cards_by_host(self) -> Iterator[tuple[int, list[str]]]:
        """Each host's first rank and its cards, in the order of the hosts' names."""
        firsts = range(0, self._ranks, self._ranks // self.target.nodes)
        for rank in sorted(firsts, key=lambda rank: self._sites[rank].host):
            yield rank, [gpu.uuid for gpu in self._cards_beside(rank)]

    def _seat(self, rank: int, most: int, env: Mapping[str, str]) -> tuple[int, Message]:
        """Which relay starts it, and how. The last takes those that only a check has."""
        relay, hosts = min(rank, self._ranks - 1), self.target.nodes
        count = most if hosts == 1 else self._ranks // hosts
        # Slurm may show a task its own card alone, and CUDA stops at the first that is missing.
        seen = [gpu for gpu in self._cards_beside(relay) if gpu in self._sites[relay].gpus]
        return relay, {
            "rank": rank,
            "device": 0 if self.target.shared else seen.index(self.target.gpus[rank]),
            "first_on_host": rank - rank % count,
            "count_on_host": count,
            "env": {**env, "CUDA_VISIBLE_DEVICES": ",".join(gpu.uuid for gpu in seen)},
        }

    def _cards_beside(self, rank: int) -> Sequence[Gpu]:
        """Those in use on that rank's host."""
        if self.target.nodes == 1:
            return self.target.gpus
        count = self._ranks // self.target.nodes
        return self.target.gpus[rank - rank % count :][:count]

    def _are_peers(self, rank: int, cards: list[Gpu]) -> bool:
        return bool(self._relays.ask(rank, "peers", gpus=list(map(asdict, cards)))["are_peers"])


def _site(survey: Message) -> Site:
    if survey["obstacle"] and sandbox.why_not() is None:
        reason, remedy = survey["obstacle"]
        raise MachineError(
            f"{survey['host']} cannot sandbox candidates: {reason}",
            f"There, {remedy}. Or set CUCO_SANDBOX=off to run candidates unconfined.",
        )
    return Site(survey["host"], [Gpu(**each) for each in survey["gpus"]], survey["no_gin"])
