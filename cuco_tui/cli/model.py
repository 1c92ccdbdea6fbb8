"""Commands that read what a session's model was asked, what it said, and what it has learnt."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cuco_tui.cli import options
from cuco_tui.cli.options import open_store
from engine.errors import InputError

if TYPE_CHECKING:
    from engine.store.store import Store


@click.command()
@click.argument("number", metavar="[N]", type=int, required=False)
@click.option("--prompt", is_flag=True, help="Print the prompt of call N alone.")
@click.option("--reply", is_flag=True, help="Print its reply alone, as far as it has come.")
@options.session
@options.as_json
def calls(
    number: int | None, prompt: bool, reply: bool, session: str | None, as_json: bool
) -> None:
    """List the calls to a model, or show one."""
    from cuco_tui.cli import output, views

    if prompt + reply + as_json > 1:
        raise click.UsageError("Give one of --prompt, --reply and --json; the JSON has both texts.")
    if number is None and (prompt or reply):
        raise click.UsageError("Give the number of a call; `cuco calls` lists them.")
    store = open_store(session)
    if number is None:
        _list_calls(store, as_json)
        return
    if (call := store.calls.get(number)) is None:
        cause = f"session {store.setup.name} has no call {number}"
        raise InputError(cause, "`cuco calls` shows their numbers.")
    texts = {"prompt": store.calls.prompt(number), "reply": store.calls.reply(number)}
    if as_json:
        output.print_json(call.as_json() | texts)
    elif prompt or reply:
        output.print_text(texts["prompt" if prompt else "reply"])
    else:
        output.print_fields(views.call_fields(call, store))
        if texts["reply"]:
            output.print_line(f"\n{texts['reply'].rstrip()}")


def _list_calls(store: "Store", as_json: bool) -> None:
    from cuco_tui.account import Account
    from cuco_tui.cli import output, views

    every, account = store.calls.all(), Account.of(store)
    if as_json:
        output.print_json([each.as_json() for each in every])
    elif every:
        for line in views.call_lines(every, output.console().width):
            output.console().print(line, soft_wrap=True)
        output.print_fields([("spent", account.in_full())])
    else:
        click.echo("No calls yet." if account.models else "No calls: the session names no model.")


@click.command()
@click.option("--edit", is_flag=True, help="Change it in $EDITOR.")
@click.option("--set", "file", metavar="FILE", help="Replace it with this file, or - for stdin.")
@options.session
@options.as_json
def summary(edit: bool, file: str | None, session: str | None, as_json: bool) -> None:
    """Show or change what the model has learnt.

    It goes into every prompt, and on to later sessions of the workload. `cuco undo` takes a change
    back.
    """
    from cuco_tui import editor
    from cuco_tui.cli import output
    from engine.steer.settings import set_summary

    if edit and file is not None:
        raise click.UsageError("Give --edit or --set, not both.")
    store, said = open_store(session), None
    if edit:
        editor.edit_summary(store)
        said = editor.hand_over_summary(store)
    elif file is not None:
        said = set_summary(store, _read(file))
    if as_json:
        output.print_json((latest := store.summaries.latest()) and latest._asdict())
    elif said:
        output.print_line(said)
    else:
        _print_summary(store)


def _print_summary(store: "Store") -> None:
    """Standard output has only the text, so that it can be given back to --set."""
    from cuco_tui.calls import byline, no_summary
    from cuco_tui.cli import output

    latest = store.summaries.latest()
    about = f"Written {byline(latest)}." if latest else no_summary(store.model_settings())
    output.print_line(about, stderr=True)
    if latest:
        output.print_text(f"{latest.text}\n")


def _read(file: str) -> str:
    from cuco_tui.editor import summary_in

    if file == "-":
        return summary_in(sys.stdin.buffer, "standard input")
    try:
        with Path(file).open("rb") as opened:
            return summary_in(opened, file)
    except (OSError, ValueError) as error:
        raise InputError(f"{file} cannot be read: {error}", "Name a text file, or -.") from None
