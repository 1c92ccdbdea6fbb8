"""Where things go in a report's plots, in percent, so that text keeps its size at any width."""

from collections.abc import Sequence
from typing import NamedTuple

from cuco_tui.report.story import Attempt
from cuco_tui.widgets.cells import ticks
from engine.clock.lanes import Spans, merged

Tick = tuple[float, float]  # a value, and its place

_FINEST = 0.1  # percent of the width; nothing narrower can be seen


class Dot(NamedTuple):
    x: float
    y: float
    attempt: Attempt


class Progress(NamedTuple):
    dots: list[Dot]
    misses: list[float]  # those without a score
    best: list[tuple[float, float, float, float]]  # the steps of the best so far, as lines
    limit: float | None
    across: list[Tick]
    up: list[Tick]


def records(attempts: Sequence[Attempt]) -> list[Attempt]:
    """Each that beat all before it."""
    found, best = [], float("-inf")
    for each in attempts:
        if each.score is not None and each.score > best:
            found.append(each)
            best = each.score
    return found


def progress(attempts: Sequence[Attempt], limit: float | None) -> Progress | None:
    scores = [each.score for each in attempts if each.score is not None]
    if not scores:
        return None
    low, high = min(scores), max(*scores, limit or scores[0])
    margin = (high - low) * 0.08 or abs(high) * 0.05 or 1
    low, high, count = low - margin, high + margin, len(attempts)

    def x(place: float) -> float:
        return round(100 * (place - 0.5) / count, 2)

    def y(score: float) -> float:
        return round(100 * (high - score) / (high - low), 2)

    dots = [Dot(x(each.place), y(each.score), each) for each in attempts if each.score is not None]
    corners = [(x(each.place), y(each.score or 0)) for each in records(attempts)]
    ends = [*corners[1:], (100, corners[-1][1])]
    pairs = zip(corners, ends, strict=True)
    return Progress(
        _thinned(dots),
        sorted({round(x(each.place), 1) for each in attempts if each.score is None}),
        [line for (a, b), (c, d) in pairs for line in ((a, b, c, b), (c, b, c, d))],
        y(limit) if limit else None,
        [(each, x(each)) for each in ticks(1, count, 8, finest=1)],
        [(each, y(each)) for each in ticks(low, high, 7)],
    )


def _thinned(dots: list[Dot]) -> list[Dot]:
    """One for each spot keeps the page of a long search small. Ancestors are drawn last."""
    spots = {(round(dot.x), round(dot.y)): dot for dot in dots if not dot.attempt.is_ancestor}
    return [*spots.values(), *(dot for dot in dots if dot.attempt.is_ancestor)]


def boxes(spans: Spans, ms: float) -> list[tuple[float, float]]:
    """Each one's start and width."""
    scaled = ((100 * start / ms, 100 * end / ms) for start, end in spans)
    seen = merged((start, max(end, start + _FINEST)) for start, end in scaled)
    return [(round(start, 2), round(end - start, 2)) for start, end in seen]


def axis(ms: float) -> list[Tick]:
    return [(each, round(100 * each / ms, 2)) for each in ticks(0, ms, 7)]
