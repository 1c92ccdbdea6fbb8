"""Fitting text, figures, bars and axes into the room that there is."""

import math
from collections.abc import Iterable

from rich.text import Text

from cuco_tui import theme


def fit(text: Text, width: int) -> Text:
    text.truncate(max(0, width), overflow="ellipsis", pad=True)
    return text


def first_that_fits(width: int, options: Iterable[Text]) -> Text:
    """The last, if none does."""
    for text in options:
        if text.cell_len <= width:
            break
    return text


def bar(share: float, width: int, colour: str) -> Text:
    filled = round(width * max(0, min(1, share)))
    return Text.assemble(("━" * filled, colour), ("┄" * (width - filled), theme.FAINT))


def ticks(low: float, high: float, most: int, finest: float = 1e-9) -> list[float]:
    """Round numbers for an axis."""
    least = max((high - low) / max(most, 2), finest)
    scale = 10 ** math.floor(math.log10(least))
    step = next(scale * each for each in (1, 2, 5, 10) if scale * each >= least)
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def figure(value: float) -> str:
    """At most six characters, up to a quarter of an hour in milliseconds."""
    return f"{value:.{max(0, min(3, 5 - len(str(round(value)))))}f}"
