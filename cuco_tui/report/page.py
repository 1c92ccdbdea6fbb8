"""A report as one HTML page, which needs no network and runs no script."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from cuco_tui.report import plots
from cuco_tui.report.story import Story
from cuco_tui.report.timelines import MOST_RANKS
from cuco_tui.text import plain

BEGINNING = '<!doctype html>\n<html lang="en" data-generator="cuco report">'

_MOST_DIFF_LINES = 5000
_DIFF_KINDS = {"+": "added", "-": "removed", "@": "hunk"}


def as_html(story: Story) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=StrictUndefined,
        autoescape=True,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    lines = story.diff.replace("\r\n", "\n").split("\n")[2:-1]
    body = environment.get_template("page.html.j2").render(
        vars(story),
        plots=plots,
        most_ranks=MOST_RANKS,
        lines=[(_DIFF_KINDS.get(line[:1], ""), line) for line in lines[:_MOST_DIFF_LINES]],
        lines_left_out=max(0, len(lines) - _MOST_DIFF_LINES),
        added=sum(line.startswith("+") for line in lines),
        removed=sum(line.startswith("-") for line in lines),
    )
    return f"{BEGINNING}\n{body}\n"


def _visible(value: object) -> object:
    """Escaping leaves characters that reorder text, and bytes that are not UTF-8."""
    return value if isinstance(value, Markup) else plain(value).plain
