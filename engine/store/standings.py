"""Who is on which island, and whose turn is next. The engine and every screen agree through it."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from engine.evaluate.results import Limit, Timing
from engine.evaluate.statistics import share_hidden
from engine.store.records import PENDING, Candidate, Operator, Origin, Status

_BASELINES = (Origin.SEED, Origin.FAST_PATH)


class Scored(Protocol):
    @property
    def id(self) -> int: ...
    @property
    def score(self) -> float | None: ...


def is_baseline(candidate: Candidate) -> bool:
    return candidate.origin in _BASELINES


def baseline(candidates: Sequence[Candidate], origin: Origin) -> Candidate | None:
    """Of several tries at generation 0, the one that passed, or else the last."""
    found = None
    for each in candidates:
        if each.origin is origin and each.operator is not Operator.SET_UP:
            found = each
            if each.admitted:
                break
    return found


def time_of(candidates: Sequence[Candidate], origin: Origin) -> Timing | None:
    found = baseline(candidates, origin)
    return found.measurement.timing if found and found.measurement else None


def share_of_limit(
    candidates: Sequence[Candidate], champion: Candidate | None, limit: Limit | None
) -> float | None:
    """How much of the way from generation 0 to the limit the champion has come. Generation 0's
    own time is of another moment, so its score is applied to the champion's rounds instead."""
    zero, best = baseline(candidates, Origin.FAST_PATH), champion and champion.measurement
    if not (limit and best and best.timing and zero and zero.measurement):
        return None
    zero_ms = best.timing.ms * best.score / zero.measurement.score
    return share_hidden(zero_ms, best.timing.ms, limit.timing.ms)


def founder(candidates: Sequence[Candidate]) -> Candidate:
    """Generation 0, or the seed if that cannot be a parent."""
    zero = baseline(candidates, Origin.FAST_PATH)
    return zero if zero and zero.score else candidates[0]


def ranked(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Best first, of those that were measured."""
    measured = (each for each in candidates if each.measurement)
    return sorted(measured, key=lambda each: -each.measurement.score if each.measurement else 0)


def islands(candidates: Sequence[Candidate], count: int, founded: int) -> list[list[Candidate]]:
    """Each island's measured candidates, best first. The founder is on the first `founded`."""
    boards: list[list[Candidate]] = [[] for _ in range(count)]
    first = founder(candidates)
    for each in ranked(candidates):
        for home in homes(each, founded if each is first else 0):
            if home < count:
                boards[home].append(each)
    return boards


def fit_islands(candidates: Sequence[Candidate], count: int, founded: int) -> list[list[Candidate]]:
    """The same, of only those that may be parents."""
    return [[each for each in board if each.score] for board in islands(candidates, count, founded)]


def if_fit_on(island: int, founder: int | None, candidate: Candidate) -> Candidate | None:
    """The candidate, if it may be a parent on an island that has this founder."""
    is_here = candidate.id == founder or island in homes(candidate, 0)
    return candidate if is_here and candidate.score else None


def best_first(entry: Scored) -> tuple[float, int]:
    return -(entry.score or 0), entry.id


def homes(candidate: Candidate, founded: int) -> Iterable[int]:
    """Its islands, given how many it is the founder of."""
    own = () if candidate.island is None else (candidate.island,)
    return {*own, *candidate.visits, *range(founded)} if candidate.visits or founded else own


def is_pending(candidate: Candidate) -> bool:
    return candidate.stage in PENDING and not candidate.is_vetoed


def is_result(candidate: Candidate) -> bool:
    """Of the search, and so not a baseline's."""
    return candidate.island is not None and candidate.finished is not None


def is_stale(candidate: Candidate) -> bool:
    return candidate.is_stale and not candidate.is_vetoed


def queue(candidates: Iterable[Candidate]) -> list[Candidate]:
    """All that have yet to finish, in the order in which they will run once approved."""

    def place(each: Candidate) -> tuple[bool, bool, int, int]:
        return each.stage is not Status.RUNNING, not is_baseline(each), -each.priority, each.id

    return sorted(filter(is_pending, candidates), key=place)


def stale(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Those that wait to be measured again, on other hardware than they first ran on."""
    return list(filter(is_stale, candidates))


def committed(candidates: Iterable[Candidate]) -> int:
    """How much of the budget is used or spoken for."""
    return sum(each.is_listed for each in candidates)


def descendants(candidates: Iterable[Candidate], number: int) -> list[Candidate]:
    """Parents come before their children, so one pass finds them all."""
    line, found = {number}, []
    for each in candidates:
        if each.parent in line or each.mate in line:
            line.add(each.id)
            found.append(each)
    return found
