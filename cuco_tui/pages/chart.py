"""Speed-up over time."""

import math
from bisect import bisect_left
from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult

from cuco_tui import theme
from cuco_tui.pages.base import Page
from cuco_tui.state.view import SessionView, Snapshot
from cuco_tui.widgets import plot
from cuco_tui.widgets.footer import Hints
from cuco_tui.widgets.lines import Lines
from engine.store.records import Candidate


class Chart(Lines):
    def __init__(self, view: SessionView) -> None:
        super().__init__()
        self._view = view
        self._drawn_for: object = None
        self._rows: list[Text] = []

    def on_resize(self) -> None:
        now, size = self._view.now, (self.columns, self.rows_in_sight)
        if not all(size) or (size, now.gist) == self._drawn_for:
            return
        self._drawn_for, self._rows = (size, now.gist), [Text(" No result yet.", theme.MUTED)]
        key, limit = now.progress.key, _limit(now)
        self.border_title = f"{'Score' if key.is_scored else 'Speed-up'} over time, {key.timing}"
        self.border_subtitle = ""
        if points := sorted(each for each in now.results.values() if each[1] < math.inf):
            breaks = self._view.store.journal.breaks()
            seconds = search_seconds([time for time, _ in points], now.progress.created, breaks)
            scores = [score for _, score in points]
            self._rows = list(plot.Plot(seconds, scores, limit, key.is_scored).draw(*size))
            bound = f"   {plot.LIMIT} the limit, {limit:.2f}x" if limit else ""
            self.border_subtitle = plot.LEGEND + bound
        self.set_length(len(self._rows))
        self.refresh()

    def draw(self, index: int) -> Text:
        return self._rows[index].copy()


class ChartPage(Page):
    @property
    def selected(self) -> Candidate | None:
        return self.view.now.champion

    def body(self) -> ComposeResult:
        yield Chart(self.view)

    def hints(self) -> Hints:
        return ("enter", "the champion's details"), ("t", "its timeline"), ("b", "budget")

    def reload(self) -> None:
        self.query_one(Chart).on_resize()


def search_seconds(
    times: list[float], start: float, breaks: Sequence[tuple[float, float]]
) -> list[float]:
    """From times of day, in order, to seconds since the start, less the breaks before them."""
    seconds: list[float] = []
    for paused, resumed in (*breaks, (math.inf, math.inf)):
        least = seconds[-1] if seconds else 0  # a clock may have been set back
        stretch = times[len(seconds) : bisect_left(times, resumed)]
        seconds += [each - start if each - start > least else least for each in stretch]
        start += resumed - paused
    return seconds


def _limit(now: Snapshot) -> float | None:
    limit, baseline = now.progress.limit, now.baseline.measurement
    return baseline.time.ms / limit.timing.ms if limit and baseline and limit.timing.ms else None
