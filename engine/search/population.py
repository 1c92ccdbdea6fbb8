"""Islands of verified candidates, each with a MAP-Elites archive."""

from bisect import insort
from dataclasses import dataclass

from engine.space.directive import Directive

Cell = tuple[str | None, ...]


def cell_of(directive: Directive) -> Cell:
    """The choices that make a different strategy, rather than a tuning of one."""
    return directive.backend, directive.placement, directive.completion


@dataclass(frozen=True)
class Member:
    id: int
    directive: Directive
    score: float


def _standing(member: Member) -> tuple[float, int]:
    return -member.score, member.id


class Island:
    def __init__(self) -> None:
        self.ranked: list[Member] = []  # best first
        self.archive: dict[Cell, Member] = {}
        self._ids: set[int] = set()

    def add(self, member: Member) -> None:
        if member.id in self._ids:
            return
        self._ids.add(member.id)
        insort(self.ranked, member, key=_standing)
        cell = cell_of(member.directive)
        self.archive[cell] = min(self.archive.get(cell, member), member, key=_standing)

    def elites(self) -> list[Member]:
        return sorted(self.archive.values(), key=_standing)


def migrate(islands: list[Island]) -> None:
    """Each island's best is copied one step round the ring."""
    leaders = [island.ranked[0] for island in islands]
    for index, leader in enumerate(leaders):
        islands[(index + 1) % len(islands)].add(leader)
