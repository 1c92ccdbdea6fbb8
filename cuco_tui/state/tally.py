"""The tables' figures, kept up to date from only those candidates that have changed."""

from bisect import bisect_left, insort
from collections.abc import Iterable
from itertools import zip_longest

from engine.space.directive import Directive
from engine.store import standings
from engine.store.records import PENDING, Candidate, Status

# A directive's best candidate, and how many have been run with it.
Tried = tuple[Candidate, int]
# What shares a row: a directive. A draft that never stated one has a row of its own, by its id.
Group = Directive | int | None

_MOST_MOVED = 200  # beyond this, sorting again is quicker


def standing(candidate: Candidate) -> tuple[bool, float, bool, int]:
    """Those that can be the champion come first."""
    measured = candidate.measurement
    is_out = measured is None or candidate.is_vetoed or not candidate.admitted
    return is_out, -measured.score if measured else 0, not candidate.finished, candidate.id


def by_directive(candidates: Iterable[Candidate]) -> list[Tried]:
    groups: dict[Group, list[Candidate]] = {}
    for each in filter(_is_past, candidates):
        groups.setdefault(_group(each), []).append(each)
    return _best_first(map(_summed_up, groups.values()))


class Tally:
    def __init__(self) -> None:
        self.by_id: dict[int, Candidate] = {}
        self.boards: list[list[Candidate]] = []
        self.tried: list[Tried] = []
        self.queue: list[Candidate] = []
        self.results: dict[int, tuple[float, float]] = {}  # of the ranked: (finished, score)
        self.counted = 0
        self.revision = 0  # goes up when any of them changes
        self._groups: dict[Group, dict[int, Candidate]] = {}
        self._sums: dict[Group, Tried] = {}
        self._founder = 0

    def update(self, candidates: list[Candidate], islands: int, founded: int) -> None:
        """The store hands back the same object for a candidate that has not changed."""
        pairs = zip_longest(self.by_id.values(), candidates)
        changed = [(old, new) for old, new in pairs if old is not new]
        if not changed and islands == len(self.boards):
            return
        self.revision += 1
        self.by_id.update((new.id, new) for _, new in changed)
        self.counted += sum(new.is_counted - bool(old and old.is_counted) for old, new in changed)
        pending = {each.id for each in self.queue} | {new.id for _, new in changed}
        self.queue = standings.queue(self.by_id[number] for number in pending)
        self._regroup(changed)
        for _, new in changed:
            self.results.pop(new.id, None)
            if new.score and new.finished and new.measurement:
                self.results[new.id] = new.finished, new.measurement.score
        founder = standings.founder(candidates).id
        if len(changed) > _MOST_MOVED or (founder, islands) != (self._founder, len(self.boards)):
            boards = standings.islands(candidates, islands, founded)
            self.boards, self._founder = [sorted(each, key=standing) for each in boards], founder
        else:
            self._move(changed, founded)

    def _regroup(self, changed: list[tuple[Candidate | None, Candidate]]) -> None:
        for old, new in changed:
            if old and _is_past(old):
                del self._groups[_group(old)][old.id]
            if _is_past(new):
                self._groups.setdefault(_group(new), {})[new.id] = new
        for key in {_group(each) for pair in changed for each in pair if each}:
            self._sums.pop(key, None)
            if group := self._groups.get(key):
                self._sums[key] = _summed_up(list(group.values()))
        self.tried = _best_first(self._sums.values())

    def _move(self, changed: list[tuple[Candidate | None, Candidate]], founded: int) -> None:
        for old, new in changed:
            for board in self._boards_of(old, founded):
                assert old is not None
                del board[bisect_left(board, standing(old), key=standing)]
            for board in self._boards_of(new, founded):
                insort(board, new, key=standing)

    def _boards_of(self, each: Candidate | None, founded: int) -> list[list[Candidate]]:
        if each is None or each.measurement is None:
            return []
        homes = standings.homes(each, founded if each.id == self._founder else 0)
        return [self.boards[home] for home in homes if home < len(self.boards)]


def _group(candidate: Candidate) -> Group:
    return candidate.directive or (candidate.id if candidate.model else None)


def _is_past(candidate: Candidate) -> bool:
    is_upcoming = candidate.stage in PENDING and not candidate.is_vetoed
    return not is_upcoming and candidate.stage is not Status.WITHDRAWN


def _summed_up(group: list[Candidate]) -> Tried:
    return min(group, key=standing), sum(bool(each.finished) for each in group)


def _best_first(sums: Iterable[Tried]) -> list[Tried]:
    return sorted(sums, key=lambda each: standing(each[0]))
