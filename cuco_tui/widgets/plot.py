"""Scores over time, as rows of characters."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from rich.text import Text

from cuco_tui import describe, theme
from cuco_tui.widgets.cells import ticks

LEGEND, LIMIT = "• a candidate   ━ the best so far", "╌"

_LEAST_RANGE = 1e-4  # of an evaluator's scores, as a share of their size
_UNITS = (("hours", 3600), ("minutes", 60), ("seconds", 1))
_COLOURS = {f"{LIMIT}+": theme.GREEN, "•+": theme.BLUE, f"[━{describe.CHAMPION}]+": theme.YELLOW}
_BELOW = 3  # rows: the axis, its numbers and its name


class Plot:
    def __init__(
        self, seconds: Sequence[float], scores: Sequence[float], limit: float | None, is_own: bool
    ) -> None:
        """In the order of time. `is_own` says that the scores are an evaluator's, not speed-ups."""
        self._seconds, self._scores, self._limit, self._is_own = seconds, scores, limit, is_own
        self._end, low, high = max(seconds[-1], 1e-3), min(scores), max(scores)
        if is_own:
            self._low, self._high = low, max(high, low + (abs(low) * _LEAST_RANGE or 1))
        else:
            self._low, self._high = min(low, 1), max(high, limit or 0, 1.02)

    def draw(self, width: int, height: int) -> Iterator[Text]:
        rows = max(2, height - _BELOW)
        labels = self._labels(rows)
        margin = max(map(len, labels.values()), default=0)
        columns = max(2, width - margin - 1)
        for row, signs in reversed(list(enumerate(self._signs(columns, rows)))):
            line = Text("".join(signs))
            for pattern, colour in _COLOURS.items():
                line.highlight_regex(pattern, colour)
            edge = f"{labels[row]:>{margin}}┤" if row in labels else f"{'':{margin}}│"
            yield Text.assemble((edge, theme.MUTED), line)
        yield from (Text(" " * margin + each, theme.MUTED) for each in self._axis(columns))

    def _row(self, score: float, rows: int) -> int:
        return round((score - self._low) / (self._high - self._low) * (rows - 1))

    def _labels(self, rows: int) -> dict[int, str]:
        finest = (self._high - self._low) / 100 if self._is_own else 0.01
        return {
            self._row(each, rows): f"{each:.6g}" if self._is_own else f"{each:.2f}x"
            for each in ticks(self._low, self._high, rows // 3 + 1, finest)
        }

    def _signs(self, columns: int, rows: int) -> list[list[str]]:
        """Lowest row first."""
        grid = [[" "] * columns for _ in range(rows)]
        if self._limit and self._limit >= self._low:
            grid[self._row(self._limit, rows)] = [LIMIT] * columns
        low, scale = self._low, (rows - 1) / (self._high - self._low)
        start, best, best_column = 0, -math.inf, 0
        for column in range(columns):
            stop = bisect_right(self._seconds, (column + 0.5) * self._end / (columns - 1))
            scores, start = self._scores[start:stop], stop
            if scores and max(scores) > best:
                best, best_column = max(scores), column
            if stop:
                grid[self._row(best, rows)][column] = "━"
            for row in {round((each - low) * scale) for each in scores}:
                grid[row][column] = "•"
        grid[self._row(best, rows)][best_column] = describe.CHAMPION
        return grid

    def _axis(self, columns: int) -> list[str]:
        unit, seconds = next((each for each in _UNITS if self._end >= 3 * each[1]), _UNITS[-1])
        line, numbers, end = ["─"] * columns, "", self._end / seconds
        for tick in ticks(0, end, min(8, columns // 8)):
            at = round(tick / end * (columns - 1))
            line[at] = "┬"
            numbers = numbers.ljust(min(at, columns - len(f"{tick:g}"))) + f"{tick:g}"
        name = f"{unit} of search, without pauses".center(columns)
        return [f"└{''.join(line)}", f" {numbers}", name]
