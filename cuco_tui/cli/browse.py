"""Commands that read a session."""

import sqlite3
from typing import TYPE_CHECKING

import click

from cuco_tui.cli import options
from cuco_tui.cli.options import open_store
from engine.errors import InputError, store_error

if TYPE_CHECKING:
    from engine.store.store import Store


@click.command()
@options.session
@options.as_json
def status(session: str | None, as_json: bool) -> None:
    """Show a session's state and its best result."""
    from cuco_tui.cli import output, overview
    from engine.session.liveness import live_progress

    store = open_store(session)
    if as_json:
        output.print_json(overview.as_json(store))
    else:
        output.print_fields(overview.summary(store, live_progress(store)))


@click.command()
@options.as_json
def sessions(as_json: bool) -> None:
    """List this repository's sessions, oldest first."""
    from cuco_tui.cli import output, overview
    from engine.session.project import Project

    rows = []
    for name in Project.find().session_names():
        try:
            rows.append(overview.as_json(open_store(name)))
        except InputError as error:  # one unreadable store does not hide the others
            output.print_error(error)
        except sqlite3.Error as error:
            output.print_error(store_error(error, f"the store of {name}"))
    if as_json:
        output.print_json(rows)
    elif rows:
        output.print_table(overview.session_table(rows))
    else:
        click.echo("No sessions yet. Start one with `cuco run moe`.")


@click.command("list")
@click.option("--all", "everything", is_flag=True, help="With proposals that were passed over.")
@options.session
@options.as_json
def list_candidates(everything: bool, session: str | None, as_json: bool) -> None:
    """List a session's candidates."""
    from cuco_tui import describe
    from cuco_tui.cli import output, views

    store = open_store(session)
    key = store.progress().key
    candidates = [each for each in store.candidates() if everything or each.is_listed]
    if as_json:
        output.print_json([each.as_json(key) for each in candidates])
        return
    wide = output.console().width >= views.WIDE
    output.print_table(views.candidate_table(candidates, store, wide))
    output.print_fields([("timing", f"{key.timing}; {describe.placing(key, store.setup.shape)}")])


@click.command(short_help="Show a candidate: its directive, time, findings and log.")
@options.optional_id
@options.session
@click.option("--source", "source_only", is_flag=True, help="Print its CUDA source alone.")
@options.as_json
def show(number: int | None, session: str | None, source_only: bool, as_json: bool) -> None:
    """Show a candidate's directive, time, findings and log; by default the champion's."""
    from cuco_tui.cli import output
    from cuco_tui.details import details_of

    store = open_store(session)
    number = _or_champion(store, number)
    candidate, key = store.candidate(number), store.progress().key
    if as_json:
        source = store.source(number) if candidate.has_code else None
        texts = {"source": source, "log": store.log(number)}
        calls = store.calls.about(number)
        prices = [each.usd for each in calls if each.started]
        usd = None if None in prices else sum(filter(None, prices), 0.0)
        making = {
            "rationale": candidate.rationale,
            "calls": [c.as_json() for c in calls],
            "usd": usd,
        }
        output.print_json(candidate.as_json(key) | making | texts)
    elif source_only:
        output.print_code(store.source(number), "cuda")
    else:
        output.print_fields(details_of(candidate, store))


@click.command()
@options.optional_id
@click.option(
    "--against", type=options.ID, metavar="ID", help="1 is the seed.  [default: its parent]"
)
@options.session
@options.as_json
def diff(number: int | None, against: int | None, session: str | None, as_json: bool) -> None:
    """Show what a candidate changed; by default the champion."""
    from cuco_tui.cli import output
    from engine.history.diff import unified_diff

    store = open_store(session)
    candidate = store.candidate(number := _or_champion(store, number))
    base = candidate.parent if against is None else store.candidate(against).id
    text = unified_diff(store, base, number)
    if as_json:
        output.print_json({"id": number, "against": base, "diff": text})
    else:
        output.print_code(text, "diff")


def _or_champion(store: "Store", number: int | None) -> int:
    """It says which, since a shell takes an unquoted #7 for a comment."""
    from cuco_tui.cli.output import print_line
    from engine.results.lineage import passed_candidate

    if number is None:
        number = passed_candidate(store, None).id
        print_line(f"#{number} is the champion", stderr=True)
    return number


@click.command("log")
@options.session
@options.as_json
def event_log(session: str | None, as_json: bool) -> None:
    """Show what the engine and its people have done, oldest first."""
    from cuco_tui import describe
    from cuco_tui.cli import output

    events = open_store(session).journal.events()
    if as_json:
        output.print_json([each._asdict() | {"is_undone": bool(each.is_undone)} for each in events])
        return
    for each in events:
        output.print_line(f"{describe.when(each.time)}  {each.actor}  {describe.event(each)}")
