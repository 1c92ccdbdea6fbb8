"""What a row is, and which there are."""

import re
from dataclasses import dataclass

from engine.errors import InputError
from engine.machine.placing import Placing
from engine.workload.load import Workload, load_workload

_NAME = re.compile(r"([^@]+)(?:@([^/]+))?/(hbm|pcie)(?:/([1-9]\d?)(?:/([1-9]\d?))?)?")
_USUAL_RANKS = 2
_LINKS = ("pcie", "hbm")
_WORKLOADS = ("moe", "kv_transfer", "gemm_allgather", "ring_attention", "gemm_reduce_scatter")

NAMES = (
    *(f"{name}/{link}" for name in _WORKLOADS for link in _LINKS),
    *(f"{name}/{link}/4" for name in ("gemm_allgather", "ring_attention") for link in _LINKS),
    *(f"{name}@paper/{link}" for name in ("kv_transfer", "gemm_allgather") for link in _LINKS),
)


@dataclass(frozen=True)
class Row:
    workload: str
    shape: str | None
    link: str
    ranks: int
    nodes: int | None

    @classmethod
    def parse(cls, name: str) -> "Row":
        if not (match := _NAME.fullmatch(name)):
            raise InputError(
                f"'{name}' does not name a row",
                "Write WORKLOAD[@SHAPE]/hbm|pcie[/RANKS[/NODES]], as in gemm_allgather/pcie/4.",
            )
        workload, shape, link, ranks, nodes = match.groups()
        return cls(workload, shape, link, int(ranks or _USUAL_RANKS), nodes and int(nodes))

    def __str__(self) -> str:
        is_usual = self.ranks == _USUAL_RANKS and not self.nodes
        parts = (self.link, None if is_usual else self.ranks, self.nodes)
        shape = f"@{self.shape}" if self.shape else ""
        return "/".join([self.workload + shape, *(str(each) for each in parts if each)])

    def load(self) -> Workload:
        workload = load_workload(self.workload)
        if workload.spec.schedule is None:
            raise InputError(f"{self.workload} has no [schedule]", "A row needs one for its limit.")
        return workload.with_shape([self.shape]) if self.shape else workload

    def placing(self, target: str) -> Placing:
        if target == "emulator":
            return Placing(target, None, self.ranks, self.nodes, f"shared-gpu-{self.link}")
        return Placing(target, self.link, self.ranks, self.nodes)
