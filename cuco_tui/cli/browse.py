"""Commands that read a session."""

import sqlite3
import sys
from typing import TYPE_CHECKING, Any

import click

from cuco_tui.cli import options
from cuco_tui.cli.options import open_store
from engine.errors import InputError, store_error

if TYPE_CHECKING:
    from engine.session.store import Store


def _status_json(store: "Store") -> dict[str, Any]:
    from cuco_tui import describe
    from cuco_tui.account import Account
    from engine.session.jobs import jobs_of
    from engine.session.liveness import live_progress
    from engine.steer.review import awaiting

    progress, best, controls = live_progress(store), store.champion(), store.controls()
    account = Account.of(store)
    return {
        "session": store.setup.name,
        "workload": store.setup.workload,
        "state": progress.state,
        "reason": progress.reason,
        "remedy": controls.halt_remedy or None,
        "pid": progress.pid if progress.state.is_live else None,
        "target": progress.key.target,
        "link": progress.key.link,
        "ranks": progress.key.ranks,
        "shape": progress.key.shape,
        "hardware": progress.key.hardware,
        "timing": progress.key.timing,
        "candidates": store.count(),
        **account.as_json(progress.state.is_live),
        "budget": {"candidates": controls.candidates, "usd": controls.budget_usd},
        "max_calls": account.settings.max_calls,
        "unsandboxed": progress.unsandboxed,
        "warnings": describe.warnings(store.candidates()),
        "review": controls.review,
        "islands": controls.islands,
        "rules": [vars(each) for each in controls.rules],
        "awaiting": awaiting(store),
        "activity": progress.activity,
        "jobs": [{"slot": slot, **vars(job)} for slot, job in jobs_of(store).items()],
        "limit_ms": progress.limit.timing.ms if progress.limit else None,
        "best": best.as_json(progress.key) if best else None,
    }


@click.command()
@options.session
@options.as_json
def status(session: str | None, as_json: bool) -> None:
    """Show a session's state and its best result."""
    from cuco_tui.cli import output, views
    from engine.session.liveness import live_progress

    store = open_store(session)
    if as_json:
        output.print_json(_status_json(store))
    else:
        output.print_fields(views.summary(store, live_progress(store)))


@click.command()
@options.as_json
def sessions(as_json: bool) -> None:
    """List this repository's sessions, oldest first."""
    from cuco_tui.cli import output, views
    from engine.session.project import Project

    rows = []
    for name in Project.find().session_names():
        try:
            rows.append(_status_json(open_store(name)))
        except InputError as error:  # one unreadable store does not hide the others
            output.print_error(error)
        except sqlite3.Error as error:
            output.print_error(store_error(error, f"the store of {name}"))
    if as_json:
        output.print_json(rows)
    elif rows:
        output.print_table(views.session_table(rows))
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


@click.command()
@options.candidate_id
@options.session
@click.option("--source", "source_only", is_flag=True, help="Print its CUDA source alone.")
@options.as_json
def show(number: int, session: str | None, source_only: bool, as_json: bool) -> None:
    """Show a candidate: its directive, time, findings and log."""
    from cuco_tui import describe
    from cuco_tui.cli import output

    store = open_store(session)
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
        print_code(store.source(number), "cuda")
    else:
        output.print_fields(describe.details(candidate, store))


@click.command()
@options.candidate_id
@click.option("--against", type=int, metavar="ID", help="[default: its parent]")
@options.session
@options.as_json
def diff(number: int, against: int | None, session: str | None, as_json: bool) -> None:
    """Show what a candidate changed."""
    from cuco_tui.cli import output
    from engine.session.diff import unified_diff

    store = open_store(session)
    candidate = store.candidate(number)
    base = candidate.parent if against is None else store.candidate(against).id
    text = unified_diff(store, base, number)
    if as_json:
        output.print_json({"id": number, "against": base, "diff": text})
    else:
        print_code(text, "diff")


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


def print_code(text: str, language: str) -> None:
    """Exact bytes for a file or a pipe, and safe, coloured text for a terminal."""
    from rich.syntax import Syntax

    from cuco_tui.cli.output import console
    from cuco_tui.text import plain
    from engine.workload.blocks import encode

    if sys.stdout.isatty():
        coloured = Syntax("", language, theme="ansi_dark").highlight(plain(text).plain)
        console().print(coloured, soft_wrap=True, end="")
    else:
        click.echo(encode(text), nl=False)
