"""Draws when each rank computes and when it sends."""

from collections.abc import Iterator

from rich.text import Text

from cuco_tui import theme
from cuco_tui.widgets.cells import figure
from engine.clock.lanes import Lanes, Spans, covered

_MARGIN = 15
_TICK = 12  # columns
# A cell that is busy for less than half of its time has the second sign.
_COMPUTE, _SEND = ("█", "▄", theme.BLUE), ("▓", "░", theme.ORANGE)

LEGEND = "█ computes   ▓ sends   ▄ ░ for part of a column"


def summary(lanes: Lanes) -> Text:
    hidden = lanes.hidden()
    overlap = "nothing is sent" if hidden is None else f"{hidden:.0%} of sending is under compute"
    return Text.assemble(f"{figure(lanes.ms)} ms modelled", (f", {overlap}", theme.MUTED))


def ranks(lanes: Lanes, ms: float, width: int) -> Iterator[Text]:
    """`ms` fills the width, so that several can share an axis."""
    columns = max(1, width - _MARGIN)
    for rank, (compute, sending) in enumerate(zip(lanes.compute, lanes.sending, strict=True)):
        for name, spans, look in (("compute", compute, _COMPUTE), ("send", sending, _SEND)):
            label = f"{f'rank {rank}' * (name == 'compute'):7}{name:>7} "
            yield Text(label, theme.MUTED) + _lane(spans, lanes.ms, ms / columns, columns, look)


def axis(ms: float, width: int) -> Text:
    columns = max(1, width - _MARGIN)
    ticks = (f"└{ms * at / columns:.3g}" for at in range(0, columns - 6, _TICK))
    return Text(f"{'ms':>14} " + "".join(each.ljust(_TICK) for each in ticks).rstrip(), theme.MUTED)


def _lane(spans: Spans, end: float, step: float, columns: int, look: tuple[str, str, str]) -> Text:
    line = Text()
    for at in (column * step for column in range(columns) if column * step < end):
        share = covered(spans, at, at + step) / step
        sign = look[0] if share >= 0.5 else look[1] if share > 0.02 else "·"
        line.append(sign, theme.FAINT if sign == "·" else look[2])
    return line
