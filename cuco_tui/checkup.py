"""What the machine has and lacks, as a table for `cuco doctor` and the start screen."""

from collections.abc import Iterable

from rich.table import Table
from rich.text import Text

from cuco_tui.text import plain
from engine.doctor import Item


def draw(items: Iterable[Item], good: str, bad: str, detail: str = "") -> Table:
    """The other arguments are styles."""
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for item in items:
        name = Text(f"✓ {item.name}", good) if item.ok else Text(f"✗ {item.name}", bad)
        table.add_row(name, plain(item.detail, detail))
        if item.remedy:
            table.add_row("", plain(item.remedy, "bold"))
    return table
