"""`cuco doctor`."""

import click

from cuco_tui.cli import options


@click.command()
@options.as_json
def doctor(as_json: bool) -> None:
    """Say what is present, what is missing and how to get it."""
    from rich.table import Table
    from rich.text import Text

    from cuco_tui.cli import output
    from cuco_tui.text import plain
    from engine.doctor import ESSENTIAL, examine

    items = examine()
    if as_json:
        output.print_json([vars(item) for item in items])
    else:
        table = Table.grid(padding=(0, 2))
        table.add_column(no_wrap=True)
        table.add_column(overflow="fold")
        for item in items:
            name = Text(f"✓ {item.name}", "green") if item.ok else Text(f"✗ {item.name}", "red")
            table.add_row(name, plain(item.detail))
            if item.remedy:
                table.add_row("", plain(item.remedy, "bold"))
        output.print_table(table)
    if any(item.name in ESSENTIAL and not item.ok for item in items):
        click.get_current_context().exit(1)
