"""Commands that attach to a session's engine, end it, or start it again."""

import sys
from typing import TYPE_CHECKING, Any

import click

from cuco_tui.cli import options
from cuco_tui.cli.options import open_store
from cuco_tui.cli.trust import asking
from engine.errors import CucoError, InputError, PausedError

if TYPE_CHECKING:
    from engine.agent.choosing import ModelFlags
    from engine.session.liveness import EngineLock
    from engine.store.store import Store

MOVED = "cuco.moved"  # in click's `meta`: how to get to the repository, if we left the person's
_LEADERS = 10


def has_terminal() -> bool:
    import os

    return sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


@click.command()
@options.session
def attach(session: str | None) -> None:
    """Watch and steer a session in the terminal interface."""
    if not has_terminal():
        raise InputError("there is no terminal to draw on", "Use `cuco status`, or `ssh -t`.")
    open_interface(open_store(session).setup.name)


def open_interface(session: str | None) -> None:
    """With no session named, the newest, or else the screen that starts one."""
    import gc
    import os

    # A key waits for the next frame. None is drawn unless something has changed.
    os.environ.setdefault("TEXTUAL_FPS", "240")
    # All that is imported, and a long session's candidates, live until the end. Left to itself,
    # the collector would walk them again and again, in pauses that a person notices.
    gc.disable()
    from cuco_tui.app import CucoApp
    from engine.session.project import Project

    app = CucoApp(Project.find(), session)
    gc.freeze()
    gc.enable()
    app.run()
    if app.failure:
        raise app.failure
    if farewell := app.farewell(_moved()):
        from cuco_tui.cli.output import print_line

        print_line(farewell, stderr=True)
    if app.return_code:
        raise click.exceptions.Exit(app.return_code)


@click.command(short_help="Free the GPU until `cuco resume`.")
@options.session
def pause(session: str | None) -> None:
    """Free the GPU until `cuco resume`. Candidates in hand go back to the queue."""
    _halt(session, "paused")


@click.command()
@options.session
def stop(session: str | None) -> None:
    """End the search. All of it is kept, and it can be resumed."""
    _halt(session, "stopped")


def _halt(session: str | None, state: str) -> None:
    from cuco_tui.cli.output import print_line
    from engine.session.lifecycle import halt
    from engine.store.records import State

    print_line(halt(open_store(session), State(state)))


@click.command()
@options.session
@options.budgets
@options.parallel
@options.model
@options.manner
@asking()
def resume(
    session: str | None,
    candidates: int | None,
    budget: float | None,
    parallel: int | None,
    headless: bool,
    detach: bool,
    **flags: Any,
) -> None:
    """Go on with a paused, stopped, dead or finished session.

    It takes up changes to [model] in .cuco/config.toml. All else stays, unless a flag changes it.
    """
    from cuco_tui.cli.output import print_line
    from engine.agent.choosing import check_priced
    from engine.session.lifecycle import goes_on, resuming
    from engine.steer.settings import set_budget

    manner, store = choose_manner(headless, detach), open_store(session)
    with store.transaction():
        said = [_change_model(store, options.model_flags(flags)), _change_parallel(store, parallel)]
        if budget is not None:
            check_priced(store.model_settings())
        if candidates is not None or budget is not None:
            said.append(set_budget(store, candidates, budget))
    for text in filter(None, said):
        print_line(text, stderr=True)
    if goes_on(store) and not headless:
        print_line(f"{store.setup.name} is already running", stderr=True)
    else:
        with resuming(store) as lock:
            drive(store, lock, manner)
    if manner == "attach":
        open_interface(store.setup.name)


def _change_model(store: "Store", flags: "ModelFlags") -> str | None:
    from engine.agent.choosing import ModelFlags, update_model
    from engine.session.lifecycle import goes_on

    if not goes_on(store):
        return update_model(store, flags)
    if flags != ModelFlags():
        raise InputError("the model cannot change while the engine runs", "Run `cuco pause` first.")
    return None


def _change_parallel(store: "Store", parallel: int | None) -> str | None:
    from engine.session.lifecycle import goes_on
    from engine.session.restore import placing_of

    if parallel in (None, placing_of(store).cluster.parallel):
        return None
    if goes_on(store):
        raise InputError(
            "--parallel cannot change while the engine runs", "Run `cuco pause` first."
        )
    store.change_controls(parallel=parallel)
    return store.journal.steered("parallel", f"set evaluations at once to {parallel}", None)


def _moved() -> str:
    """It is taken, so that the way back is told once."""
    return str(click.get_current_context().meta.pop(MOVED, ""))


def choose_manner(headless: bool, detach: bool) -> str:
    if headless and detach:
        raise click.UsageError("Give --headless or --detach, not both.")
    return "detach" if detach else "attach" if has_terminal() and not headless else "headless"


def drive(store: "Store", lock: "EngineLock", manner: str) -> None:
    """Runs the engine here, or leaves one running."""
    from cuco_tui.cli.output import print_line
    from engine.session.lifecycle import launch

    if manner == "headless":
        _run_in_foreground(store)
        return
    launch(store, lock)
    if manner == "detach":
        name = store.setup.name
        print_line(f"{name} is running. Watch it with `{_moved()}cuco attach --session {name}`.")


def _run_in_foreground(store: "Store") -> None:
    from cuco_tui.cli.progress import LiveProgress
    from engine.session.daemon import run_engine
    from engine.store.records import State

    remedy = "What had finished is kept; `cuco resume` goes on."
    try:
        with LiveProgress(store) as progress:
            run_engine(store, progress)
    except KeyboardInterrupt:
        raise CucoError("interrupted", remedy) from None
    if (ended := store.progress()).state is not State.FINISHED:
        kind = PausedError if ended.state is State.PAUSED else CucoError
        raise kind(f"{ended.state}: {ended.reason}", store.controls().halt_remedy or remedy)
    _print_result(store)


def _print_result(store: "Store") -> None:
    from cuco_tui.cli import output, overview, views
    from engine.store.standings import ranked

    if leaders := ranked(store.candidates())[:_LEADERS]:
        click.echo()
        wide = output.console().width >= views.WIDE
        output.print_table(views.candidate_table(leaders, store, wide))
    click.echo()
    output.print_fields(overview.summary(store, store.progress()))
