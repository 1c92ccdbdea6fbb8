"""`cuco report`."""

from functools import partial
from pathlib import Path

import click

from cuco_tui.cli import options
from engine.errors import InputError


@click.command(short_help="Write the result as an HTML page, or as Markdown.")
@options.optional_id
@click.option("--markdown", is_flag=True, help="For a pull request; printed, unless -o is given.")
@click.option(
    "-o",
    "--output",
    "file",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    metavar="FILE",
    help="Where to write it; a name that ends in .md means Markdown.  [default: SESSION.html]",
)
@options.session
def report(number: int | None, markdown: bool, file: Path | None, session: str | None) -> None:
    """Report on ID, by default the champion: its result, timeline, lineage, diff and cost.

    The page is one file that needs no network. It replaces an earlier page, but no other file.
    """
    from cuco_tui.cli import output
    from cuco_tui.report.markdown import as_markdown
    from cuco_tui.report.page import as_html
    from cuco_tui.report.story import story_of
    from engine.results.lineage import passed_candidate

    store = options.open_store(session)
    candidate = passed_candidate(store, number)
    markdown |= file is not None and file.suffix.lower() == ".md"
    file = file or Path("-" if markdown else f"{store.setup.name}.html")
    if not (is_printed := file == Path("-")):
        _check_free(file, markdown)
    story = story_of(store, candidate, partial(output.print_line, stderr=True))
    text = as_markdown(story) if markdown else as_html(story)
    if is_printed:
        output.print_text(text)
    else:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
        output.print_line(f"Wrote {file.absolute()}")


def _check_free(file: Path, markdown: bool) -> None:
    """Markdown is never replaced, since people add their own words to it."""
    from cuco_tui.report.page import BEGINNING

    if file.is_file() and (markdown or not file.read_bytes().startswith(BEGINNING.encode())):
        raise InputError(f"{file} already exists", "Delete it, or name another with --output.")
