"""Printing: results on standard output, progress and errors on standard error."""

import json
import sys
from collections.abc import Iterable

import click
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from cuco_tui.text import plain
from engine.errors import CucoError

_DETAIL_LINES = 20


def console(stderr: bool = False) -> Console:
    """Nothing is wrapped for a pipe, so that a line can be searched for."""
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr, highlight=False, markup=False, width=None if is_terminal else 4096
    )


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def print_line(text: str, stderr: bool = False) -> None:
    console(stderr).print(plain(text), soft_wrap=True)


def print_text(text: str) -> None:
    """Exact bytes for a file or a pipe, and safe text for a terminal."""
    if sys.stdout.isatty():
        print_line(text.removesuffix("\n"))
    else:
        click.echo(text.encode(), nl=False)


def print_code(text: str, language: str) -> None:
    """Exact bytes for a file or a pipe, and safe, coloured text for a terminal."""
    from rich.syntax import Syntax

    from engine.workload.blocks import encode

    if sys.stdout.isatty():
        coloured = Syntax("", language, theme="ansi_dark").highlight(plain(text).plain)
        console().print(coloured, soft_wrap=True, end="")
    else:
        click.echo(encode(text), nl=False)


def print_table(table: RenderableType) -> None:
    """Without the spaces that pad the last column."""
    out = console()
    for line in out.render_lines(table, pad=False):
        text = Text.assemble(*((part.text, part.style or "") for part in line))
        text.rstrip()
        out.print(text, soft_wrap=True)


def print_fields(fields: Iterable[tuple[str, object]]) -> None:
    """A field whose value is None is left out."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in fields:
        if value is not None:
            table.add_row(name, value if isinstance(value, Text) else plain(value))
    print_table(table)


def print_detail(detail: str) -> None:
    lines = detail.strip().splitlines()
    if len(lines) > _DETAIL_LINES:
        half = _DETAIL_LINES // 2
        lines = [*lines[:half], f"[{len(lines) - 2 * half} more lines]", *lines[-half:]]
    for line in lines:
        console(stderr=True).print(plain(f"  | {line}", "dim"), soft_wrap=True)


def print_error(error: CucoError) -> None:
    out = console(stderr=True)
    out.print(Text("error: ", "bold red") + plain(error.cause, "not bold default"), soft_wrap=True)
    print_detail(error.detail)
    out.print(plain(error.remedy), soft_wrap=True)
