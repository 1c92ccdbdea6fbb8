"""The directives that an island may try, in a form that can be scored all at once."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from engine.search.features import MINOR, Matrix, directive_row
from engine.space.directive import DIMENSIONS, Backend, Completion, Directive, Scope

_USUAL = Directive.of(backend=Backend.GIN, completion=Completion.SIGNAL)
_CHOICES = [name for name in DIMENSIONS if name != "granularity"]


class Region:
    def __init__(self, directives: Iterable[Directive]) -> None:
        self.directives = list(directives)

    @cached_property
    def rows(self) -> Matrix:
        return np.array([directive_row(each) for each in self.directives])

    def distances(self, directive: Directive) -> NDArray[np.int64]:
        """`Directive.distance`, to each."""
        own = np.array(_codes(directive))
        differs = (self._codes != own) & (self._codes != 0) & (own != 0)
        return np.asarray(differs.sum(axis=1))

    @cached_property
    def _codes(self) -> NDArray[np.int64]:
        return np.array([_codes(each) for each in self.directives])


def _codes(directive: Directive) -> list[int]:
    return [hash(getattr(directive, name) or 0) for name in _CHOICES]


def _oddity(directive: Directive) -> int:
    """How many of its minor dimensions have another value than the usual one."""
    return sum(getattr(directive, name) not in (None, getattr(_USUAL, name)) for name in MINOR)


def plainest(directives: Iterable[Directive]) -> list[Directive]:
    """One of each structure: of those that differ only in minor dimensions."""
    found: dict[object, Directive] = {}
    for d in sorted(directives, key=_oddity):
        is_barrier = d.completion is Completion.BARRIER
        found.setdefault((d.backend, d.placement, d.granularity, d.chunks, is_barrier), d)
    return list(found.values())


def worth_trying(directives: list[Directive], ranks: int, nodes: int) -> list[Directive]:
    """Where all ranks share a node, or none do, choices that tell the two kinds of peer apart
    have nothing to gain. They stay only if nothing else is allowed."""
    if 1 < nodes < ranks:
        return directives
    counts = [
        (each.backend is Backend.HYBRID) + (each.scope in (Scope.RAIL, Scope.HIERARCHICAL))
        for each in directives
    ]
    fewest = min(counts, default=0)
    return [each for each, count in zip(directives, counts, strict=True) if count == fewest]
