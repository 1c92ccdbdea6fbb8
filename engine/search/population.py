"""What the search knows: islands of possible parents, and how each directive has done."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from engine.space.directive import Directive

Cell = tuple[str | None, ...]


def cell_of(directive: Directive) -> Cell:
    """The choices that make a different strategy, rather than a tuning of one."""
    return directive.backend, directive.placement, directive.completion


class Member(NamedTuple):
    id: int
    directive: Directive
    score: float
    family: str = ""  # its kernels. A directive is tried once in each family


@dataclass
class Population:
    islands: list[list[Member]]  # each best first
    tried: set[tuple[str, Directive]] = field(default_factory=set)
    scores: dict[Directive, float | None] = field(default_factory=dict)  # None is a failure
    pending: list[Directive] = field(default_factory=list)
    children: Counter[int] = field(default_factory=Counter)  # by the rules
    by_models: int = 0

    @property
    def turn(self) -> int:
        return self.children.total()


def elites(ranked: Sequence[Member]) -> list[Member]:
    """A MAP-Elites archive: the best of each cell, best first."""
    archive: dict[Cell, Member] = {}
    for member in ranked:
        archive.setdefault(cell_of(member.directive), member)
    return list(archive.values())
