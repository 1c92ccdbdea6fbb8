"""What the search knows: islands of possible parents, and how each option has done."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from engine.propose.knobs import Tuning
from engine.space.directive import Directive

Cell = tuple[str | None, ...]


def cell_of(directive: Directive) -> Cell:
    """The choices that make a different strategy, rather than a tuning of one."""
    return directive.backend, directive.placement, directive.completion


class Option(NamedTuple):
    """All that the rules need to write a program. Each is tried once."""

    directive: Directive
    knobs: Tuning = ()
    family: str = ""  # the code that they leave as it is


class Member(NamedTuple):
    id: int
    directive: Directive
    score: float
    family: str = ""
    knobs: Tuning = ()

    @property
    def option(self) -> Option:
        return Option(self.directive, self.knobs, self.family)


@dataclass
class Population:
    islands: Sequence[Sequence[Member]]  # each best first
    tried: Set[Option] = field(default_factory=set)
    scores: dict[Option, float | None] = field(default_factory=dict)  # None is a failure
    left_out: int = 0  # results that `scores` lacks, since the surrogate would not use them
    pending: list[Option] = field(default_factory=list)
    children: Counter[int] = field(default_factory=Counter)  # by the rules
    by_models: int = 0
    modelled_ms: Mapping[Option, float] = field(default_factory=dict)
    # For a family, the directives that were found to have no untried setting, and the regions that
    # have no untried default. It only saves looking.
    spent: set[tuple[str, Hashable]] = field(default_factory=set)

    @property
    def turn(self) -> int:
        return self.children.total()


def elites(ranked: Sequence[Member]) -> list[Member]:
    """A MAP-Elites archive: the best of each cell, best first."""
    archive: dict[Cell, Member] = {}
    for member in ranked:
        archive.setdefault(cell_of(member.directive), member)
    return list(archive.values())
