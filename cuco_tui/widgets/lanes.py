"""Draws when each rank computes and when it sends."""

from bisect import bisect_left
from collections.abc import Iterator

from rich.text import Text

from cuco_tui import theme
from cuco_tui.widgets.cells import figure, ticks
from engine.clock.lanes import Lanes, Spans, covered

_MARGIN = 15
_TICK = 8  # columns, at least
# A cell that is busy for less than half of its time has the second sign.
_COMPUTE, _SEND = ("█", "▄", theme.BLUE), ("▓", "░", theme.ORANGE)

LEGEND = "█ computes   ▓ sends   ▄ ░ for part of a column"


def summary(lanes: Lanes) -> Text:
    hidden = lanes.hidden()
    overlap = "nothing is sent" if hidden is None else f"{hidden:.0%} of sending is under compute"
    text = f"{figure(lanes.ms)} ms {lanes.timing}"
    if lanes.unrecorded_ms is not None:
        text += f" ({figure(lanes.unrecorded_ms)} unrecorded)"
    return Text.assemble(text, (f", {overlap}", theme.MUTED))


def ranks(lanes: Lanes, ms: float, width: int, is_roomy: bool) -> Iterator[Text]:
    """`ms` fills the width, so that several can share an axis."""
    columns = max(1, width - _MARGIN)
    for rank, (compute, sending) in enumerate(zip(lanes.compute, lanes.sending, strict=True)):
        yield from [Text()] * is_roomy
        for name, spans, look in (("compute", compute, _COMPUTE), ("send", sending, _SEND)):
            label = f"{f'rank {rank}' * (name == 'compute'):7}{name:>7} "
            yield Text(label, theme.MUTED) + _lane(spans, lanes.ms, ms / columns, columns, look)


def axis(ms: float, width: int) -> Text:
    columns = max(1, width - _MARGIN)
    line = f"{'ms':>14} "
    for tick in ticks(0, ms, columns // _TICK):
        at, label = _MARGIN + round(tick / ms * columns), f"└{tick:g}"
        line = line.ljust(at) + label if at + len(label) <= width else line
    return Text(line, theme.MUTED)


def _lane(spans: Spans, end: float, step: float, columns: int, look: tuple[str, str, str]) -> Text:
    signs, stops = "", [stop for _, stop in spans]
    for at in (column * step for column in range(columns) if column * step < end):
        near = spans[bisect_left(stops, at) : bisect_left(stops, at + step) + 1]
        share = covered(near, at, at + step) / step
        signs += look[0] if share >= 0.5 else look[1] if share > 0.02 else "·"
    line = Text.assemble((signs, look[2]))
    line.highlight_regex("·+", theme.FAINT)
    return line
