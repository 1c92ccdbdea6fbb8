"""The directives that an island may try, in a form that can be scored all at once."""

from collections.abc import Iterable
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from engine.search.features import MINOR, Matrix, directive_row
from engine.space.directive import DIMENSIONS, Backend, Completion, Directive, Placement, Scope

_USUAL = Directive.of(backend=Backend.GIN, completion=Completion.SIGNAL)
_CHOICES = [name for name in DIMENSIONS if name != "granularity"]


class Region:
    def __init__(self, directives: Iterable[Directive]) -> None:
        self.directives = list(directives)

    def __contains__(self, directive: Directive) -> bool:
        return directive in self._members

    @cached_property
    def _members(self) -> frozenset[Directive]:
        return frozenset(self.directives)

    @cached_property
    def rows(self) -> Matrix:
        return np.array([directive_row(each) for each in self.directives])

    @cached_property
    def oddities(self) -> Matrix:
        return np.array([oddity(each) for each in self.directives], np.float64)

    def distances(self, directive: Directive) -> NDArray[np.int64]:
        """`Directive.distance`, to each."""
        own = np.array(_codes(directive))[:, None]
        return np.asarray(((self._codes != own) & (self._codes != 0) & (own != 0)).sum(axis=0))

    @cached_property
    def _codes(self) -> NDArray[np.int64]:
        """A row for each choice."""
        return np.array([_codes(each) for each in self.directives]).T.copy()


def _codes(directive: Directive) -> list[int]:
    return [hash(getattr(directive, name) or 0) for name in _CHOICES]


@lru_cache(16384)
def oddity(directive: Directive) -> int:
    """How many of its minor dimensions have another value than a usual one."""
    return sum(
        getattr(directive, name) not in (None, Completion.BARRIER, getattr(_USUAL, name))
        for name in MINOR
    )


def plainest(directives: Iterable[Directive]) -> list[Directive]:
    """One of each structure: of those that differ only in minor dimensions."""
    found: dict[object, Directive] = {}
    for d in sorted(directives, key=oddity):
        is_barrier = d.completion is Completion.BARRIER
        found.setdefault((d.backend, d.placement, d.granularity, d.chunks, is_barrier), d)
    return list(found.values())


def worth_trying(
    directives: list[Directive], ranks: int, nodes: int, link: str | None = None
) -> list[Directive]:
    """Without those that cannot gain here, unless nothing else is allowed."""

    def futility(d: Directive) -> int:
        # Where all ranks share a node, or none do, there are not two kinds of peer to tell apart.
        layered = (d.backend is Backend.HYBRID) + (d.scope in (Scope.RAIL, Scope.HIERARCHICAL))
        # A copy within a card needs SMs, which a large grid waiting for that copy does not give up.
        starves = link == "hbm" and d.backend is Backend.GIN and d.placement is Placement.TILE_FUSED
        return layered * (not 1 < nodes < ranks) + starves

    counts = list(map(futility, directives))
    fewest = min(counts, default=0)
    return [each for each, count in zip(directives, counts, strict=True) if count == fewest]
