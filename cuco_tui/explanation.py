"""An explanation as a table, for the command and the page."""

from collections.abc import Sequence

from rich.console import Group
from rich.table import Table
from rich.text import Text

from cuco_tui.text import one_line
from engine.evaluate.results import MeasurementKey
from engine.explain.worth import Row, Worth


def draw(rows: Sequence[Row], key: MeasurementKey) -> Group:
    if not rows:
        return Group(Text("It does not differ from generation 0, so there is nothing to undo."))
    is_modelled = key.timing == "modelled"
    table = Table(box=None, pad_edge=False, header_style="dim")
    for name in ("choice", "undone to", "speed-up", "ms saved"):
        table.add_column(name, overflow="fold")
    for row in rows:
        choice = one_line(f"{row.choice}: {row.value}{'*' * bool(row.note)}")
        table.add_row(choice, one_line(row.undone), *_figures(row.worth, is_modelled))
    notes = [one_line(f"* {row.choice}: {row.note}") for row in rows if row.note]
    spread = "" if is_modelled else ", in the same rounds, with 95% intervals"
    footer = (
        f"Times are {key.timing} on {key.hardware}{spread}. Each choice is undone alone, and "
        "choices interact, so the rows need not add up."
    )
    return Group(table, Text(), *notes, *_advice(rows), one_line(footer, "dim"))


def _advice(rows: Sequence[Row]) -> list[Text]:
    """What was timed here is no candidate, so a gain would otherwise be lost."""
    losses = [row for row in rows if row.worth and row.worth.saved.high < 0]
    changes = " or ".join(f"{row.choice}={row.undone}" for row in losses)
    advice = f"It is faster with {changes}. To keep that gain, seed an island with the change."
    return [one_line(advice, "bold")] if losses else []


def _figures(worth: Worth | None, is_modelled: bool) -> tuple[Text, Text]:
    if worth is None:
        return Text("-", "dim"), Text("not timed", "dim")
    saved, style = worth.saved, "dim" if worth.is_within_noise else ""
    text = f"{saved.ms:.3f}" + ("" if is_modelled else f" ({saved.low:.3f} to {saved.high:.3f})")
    speedup = f"{worth.speedup.ms:.3f}x"
    if worth.is_within_noise:
        speedup = "none" if is_modelled else "within noise"
    return Text(speedup, style), Text(text, style)
