"""Speed-up over time."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate

from textual.app import ComposeResult
from textual_plotext import PlotextPlot

from cuco_tui import describe
from cuco_tui.pages.base import Page
from cuco_tui.state.view import SessionView, Snapshot
from cuco_tui.widgets.cells import ticks
from cuco_tui.widgets.footer import Hints
from engine.session.records import Candidate

Point = tuple[float, float]

_LEAST_RANGE = 1e-4  # of an evaluator's scores, as a share of their size
_UNITS = (("hours", 3600), ("minutes", 60), ("seconds", 1))
_BEST, _TRIED, _LIMIT = (232, 193, 112), (116, 174, 246), (143, 206, 114)


class Chart(PlotextPlot):
    def __init__(self, view: SessionView) -> None:
        super().__init__()
        self._view = view
        self._drawn_for: object = None

    def on_mount(self) -> None:
        self.theme = "textual-clear"

    def on_resize(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        now, plot = self._view.now, self.plt
        if not self.size or (self.size, now.gist) == self._drawn_for:
            return
        self._drawn_for = self.size, now.gist
        what = "Score" if now.progress.key.is_scored else "Speed-up"
        self.border_title = f"{what} over time, {now.progress.key.timing}"
        plot.clear_data()
        points = speed_ups(now, search_time(now, self._view.store.journal.breaks()))
        if points:
            unit, seconds = next((u for u in _UNITS if points[-1][0] >= 3 * u[1]), _UNITS[-1])
            self._draw([(x / seconds, y) for x, y in points], _limit(now))
            plot.xlabel(f"{unit} of search, without pauses")
        limit = f"   ╌ the limit, {bound:.2f}x" if (bound := _limit(now)) else ""
        self.border_subtitle = f"• a candidate   ━ the best so far{limit}" if points else "none yet"
        self.refresh()

    def _draw(self, points: list[Point], limit: float | None) -> None:
        plot, width = self.plt, max(self.size.width, 10)
        end, scores = max(points[-1][0], 1e-3), [y for _, y in points]
        low, high = min(*scores, 1), max(*scores, limit or 0, 1.02)
        if is_scored := self._view.now.progress.key.is_scored:
            low = min(scores)
            high = max(*scores, low + (abs(low) * _LEAST_RANGE or 1))
        xs = [end * n / width for n in range(width + 1)]
        if limit:
            plot.scatter(xs, [limit] * len(xs), marker="╌", color=_LIMIT)
        plot.scatter(*zip(*best_so_far(points, xs), strict=True), marker="━", color=_BEST)
        # One for each cell is all that can be seen, and keeps 10,000 quick.
        rows = self.size.height / (high - low)
        cells = {(round(x / end * width), round(y * rows)): (x, y) for x, y in points}
        plot.scatter(*zip(*cells.values(), strict=True), marker="•", color=_TRIED)
        best = max(points, key=lambda point: point[1])
        plot.scatter([best[0]], [best[1]], marker=describe.CHAMPION, color=_BEST)
        plot.xlim(0, end)
        plot.ylim(low, high)
        finest = (high - low) / 100 if is_scored else 0.01
        xs, ys = ticks(0, end, 8), ticks(low, high, self.size.height // 3, finest=finest)
        plot.xticks(xs, [f"{x:g}" for x in xs])
        plot.yticks(ys, [f"{y:.6g}" if is_scored else f"{y:.2f}x" for y in ys])


class ChartPage(Page):
    @property
    def selected(self) -> Candidate | None:
        return self.view.now.champion

    def body(self) -> ComposeResult:
        yield Chart(self.view)

    def hints(self) -> Hints:
        return ("enter", "the champion's details"), ("t", "its timeline"), ("b", "budget")

    def reload(self) -> None:
        self.query_one(Chart).redraw()


def search_time(now: Snapshot, breaks: Sequence[Point]) -> Callable[[float], float]:
    """From the time of day to seconds since the start, less the breaks before it."""
    ends, lost = [end for _, end in breaks], [0, *accumulate(end - start for start, end in breaks)]
    return lambda time: max(0, time - now.progress.created - lost[bisect_right(ends, time)])


def speed_ups(now: Snapshot, clock: Callable[[float], float]) -> list[Point]:
    """Of those that can be the champion."""
    ranked = ((each.finished, each.measurement) for each in now.candidates if each.score)
    return sorted((clock(at), m.score) for at, m in ranked if at and m and m.score < math.inf)


def best_so_far(points: list[Point], times: list[float]) -> list[Point]:
    records = list(accumulate((score for _, score in points), max))
    counts = ((time, bisect_right(points, (time + 1e-9, math.inf))) for time in times)
    return [(time, records[count - 1]) for time, count in counts if count]


def _limit(now: Snapshot) -> float | None:
    limit, baseline = now.progress.limit, now.baseline.measurement
    return baseline.time.ms / limit.timing.ms if limit and baseline and limit.timing.ms else None
