"""`cuco doctor`."""

import click

from cuco_tui.cli import options


@click.command()
@options.as_json
def doctor(as_json: bool) -> None:
    """Say what is present, what is missing and how to get it."""
    from cuco_tui import checkup
    from cuco_tui.cli import output
    from engine.doctor import ESSENTIAL, examine

    items = examine()
    if as_json:
        output.print_json([vars(item) for item in items])
    else:
        output.print_table(checkup.draw(items, "green", "red"))
    if any(item.name in ESSENTIAL and not item.ok for item in items):
        click.get_current_context().exit(1)
