"""The figures, as Markdown."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from benchmarks.cost.meter import Cost, Run

_MARKS = 100, 1_000, 10_000


class Search(NamedTuple):
    name: str
    count: int
    run: Run
    disk: int  # bytes

    def near(self, mark: int) -> Cost | None:
        return self.run.near(mark) if mark <= self.count else None

    @property
    def growth(self) -> Cost | None:
        """At its end, over that at the first mark."""
        return (
            _over(self.near(self.count), self.near(_MARKS[0])) if self.count > _MARKS[0] else None
        )


def searches_table(searches: Sequence[Search], has_peer: bool) -> str:
    """The peer's is the last."""
    rows = [["", *(each.name for each in searches)]]
    rows.append(["Candidates", *(f"{each.count:,}" for each in searches)])
    for mark in _MARKS:
        rows.append([f"ms each, at {mark:,}", *(_pair(each.near(mark)) for each in searches)])
    rows.append([f"At the end / at {_MARKS[0]}", *(_pair(s.growth, 2) for s in searches)])
    rows.append(["ms each, from start to exit", *(_pair(each.run.whole) for each in searches)])
    rows.append(["Peak memory, MB", *(_megabytes(each.run.memory) for each in searches)])
    rows.append(["Disk, MB", *(_megabytes(each.disk) for each in searches)])
    for mark in _MARKS if has_peer else ():
        ratios = [_over(searches[-1].near(mark), each.near(mark)) for each in searches[:-1]]
        rows.append([f"{searches[-1].name} / ours, at {mark:,}", *map(_pair, ratios), ""])
    return _table([row for row in rows if any(row[1:])])


def commands_table(costs: Mapping[str, Cost], count: int) -> str:
    rows = [[name, _pair(Cost(*(ms / 1000 for ms in cost)), 2)] for name, cost in costs.items()]
    return _table([["Command", f"Seconds, with {count:,} candidates"], *rows])


def _over(these: Cost | None, those: Cost | None) -> Cost | None:
    if not (these and those and all(those)):
        return None
    return Cost(these.wall_ms / those.wall_ms, these.cpu_ms / those.cpu_ms)


def _pair(cost: Cost | None, places: int = 1) -> str:
    return f"{cost.wall_ms:.{places}f} ({cost.cpu_ms:.{places}f})" if cost else ""


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f}"


def _table(rows: Sequence[Sequence[str]]) -> str:
    head, *body = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([head, "|---" * len(rows[0]) + "|", *body])
