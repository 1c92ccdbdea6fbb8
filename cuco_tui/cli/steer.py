"""Commands that steer a session, whether or not its engine is running."""

from typing import TYPE_CHECKING

import click

from cuco_tui.cli import options
from cuco_tui.cli.options import open_store

if TYPE_CHECKING:
    from engine.store.store import Store

candidate_ids = click.argument("numbers", metavar="ID...", type=options.ID, nargs=-1, required=True)
pairs = click.argument("pairs", metavar="DIM=VALUE...", nargs=-1, required=True)
reason = click.option(
    "--reason", default="", metavar="TEXT", help="Kept for the log and the model."
)
island = click.option("--island", type=int, metavar="N", help="[default: the whole session]")


def _say(store: "Store", message: str, needs_engine: bool = False) -> None:
    from cuco_tui.cli.output import print_line
    from engine.session.liveness import live_progress

    print_line(message)
    if needs_engine and not (state := live_progress(store).state).is_live:
        print_line(f"The session is {state}; `cuco resume` goes on with it.", stderr=True)


@click.command(short_help="Let candidates run, or let an unchecked one count.")
@click.argument("numbers", metavar="[ID]...", type=options.ID, nargs=-1)
@click.option("--all", "everything", is_flag=True, help="All that await approval.")
@click.option("--directive", metavar="DIM=VALUE,...", help="Change these in its directive first.")
@click.option("--file", type=click.Path(), help="Run this source in its place.")
@click.option("--edit", is_flag=True, help="Edit its source in $EDITOR first.")
@options.session
def approve(
    numbers: tuple[int, ...],
    everything: bool,
    directive: str | None,
    file: str | None,
    edit: bool,
    session: str | None,
) -> None:
    """Let candidates that await approval run, or let an unchecked one be a parent and champion.

    A changed candidate is a new one, which takes the place of ID.
    """
    from pathlib import Path

    from cuco_tui import editor
    from engine.space.pins import parse_pins
    from engine.steer import review, seeding

    changes = (directive is not None) + (file is not None) + edit
    if bool(numbers) == everything or changes > 1 or (changes and len(numbers) != 1):
        raise click.UsageError("Give IDs, or --all, or one ID with one way of changing it.")
    store = open_store(session)
    if directive is not None:
        message = seeding.approve_changed(store, numbers[0], parse_pins([directive]))
    elif file is not None:
        message = seeding.approve_code(store, numbers[0], seeding.read_source(Path(file)), file)
    elif edit:
        review.check_unstarted(store.candidate(numbers[0]))  # before the work of editing
        editor.edit(store, number := numbers[0])
        message = editor.hand_over(store, number, lambda s, *e: seeding.approve_edit(s, number, *e))
    else:
        message = review.approve(store, numbers or review.awaiting(store))
    _say(store, message, needs_engine=True)


@click.command()
@candidate_ids
@reason
@options.session
def reject(numbers: tuple[int, ...], reason: str, session: str | None) -> None:
    """Reject candidates that await approval, or drop queued ones."""
    from engine.steer import review

    store = open_store(session)
    _say(store, review.reject(store, numbers, reason))


@click.command()
@candidate_ids
@options.session
def promote(numbers: tuple[int, ...], session: str | None) -> None:
    """Move candidates to the head of the queue."""
    from engine.steer import review

    store = open_store(session)
    _say(store, review.promote(store, numbers))


@click.command(short_help="Rule out a candidate and its descendants.")
@options.candidate_id
@reason
@options.session
def veto(number: int, reason: str, session: str | None) -> None:
    """Rule out a candidate. Queued, it never runs. Running, it is cancelled. Finished, it and its
    descendants stop being parents or the champion, and the best branch follows."""
    from engine.steer.veto import veto

    store = open_store(session)
    _say(store, veto(store, number, reason))


@click.command()
@options.candidate_id
@options.session
def unveto(number: int, session: str | None) -> None:
    """Lift a veto."""
    from engine.steer.veto import unveto

    store = open_store(session)
    _say(store, unveto(store, number))


@click.command()
@click.argument("pairs", metavar="[DIM=VALUE]...", nargs=-1)
@click.option("--like", type=options.ID, metavar="ID", help="Pin this candidate's whole directive.")
@island
@options.session
def pin(pairs: tuple[str, ...], like: int | None, island: int | None, session: str | None) -> None:
    """Fix a dimension for every proposal that has yet to run."""
    from engine.space.pins import parse_pins
    from engine.steer import rules

    if bool(pairs) == (like is not None):
        raise click.UsageError("Give DIM=VALUE, or --like ID.")
    store = open_store(session)
    if like is None:
        _say(store, rules.pin(store, parse_pins(pairs), island))
    else:
        _say(store, rules.pin_like(store, like, island))


@click.command()
@click.argument("dimensions", metavar="[DIM]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every pin of the session, or the island.")
@island
@options.session
def unpin(
    dimensions: tuple[str, ...], everything: bool, island: int | None, session: str | None
) -> None:
    """Lift pins."""
    from engine.steer import rules

    if bool(dimensions) == everything:
        raise click.UsageError("Give a dimension, or --all.")
    names = [part.partition("=")[0].strip().lower() for d in dimensions for part in d.split(",")]
    store = open_store(session)
    _say(store, rules.unpin(store, names, island), needs_engine=True)


@click.command()
@pairs
@island
@options.session
def ban(pairs: tuple[str, ...], island: int | None, session: str | None) -> None:
    """Rule out a value for every proposal that has yet to run."""
    from engine.space.pins import parse_pairs
    from engine.steer import rules

    store = open_store(session)
    _say(store, rules.ban(store, parse_pairs(pairs), island))


@click.command()
@pairs
@island
@options.session
def unban(pairs: tuple[str, ...], island: int | None, session: str | None) -> None:
    """Lift bans."""
    from engine.space.pins import parse_pairs
    from engine.steer import rules

    store = open_store(session)
    _say(store, rules.unban(store, parse_pairs(pairs), island), needs_engine=True)


@click.command(short_help="Put a candidate of your own on an island.")
@click.argument("what", metavar="[FILE|REV|ID]", required=False)
@click.option("--island", type=int, default=0, metavar="N", help="The next number makes a new one.")
@click.option("--preset", metavar="NAME", help="A named directive, such as gin-pipeline.")
@click.option("--directive", metavar="DIM=VALUE,...", help="The rest is the cautious choice.")
@click.option(
    "--edit", type=options.ID, metavar="ID", help="A candidate's source, edited in $EDITOR."
)
@options.session
def seed(
    what: str | None,
    island: int,
    preset: str | None,
    directive: str | None,
    edit: int | None,
    session: str | None,
) -> None:
    """Put a file, a git revision's source, or a candidate on an island.

    New code runs next, through the same checks as any other. Saving a file into .cuco/inbox/ does
    the same.
    """
    from cuco_tui import editor
    from engine.space.pins import parse_pins
    from engine.steer import rules, seeding

    if sum(each is not None for each in (what, preset, directive, edit)) != 1:
        raise click.UsageError("Give one of FILE, REV, ID, --preset, --directive and --edit.")
    store = open_store(session)
    if preset is not None:
        message = seeding.seed_preset(store, island, preset)
    elif directive is not None:
        message = seeding.seed_directive(store, island, parse_pins([directive]))
    elif edit is not None:
        rules.check_island(store, island, may_be_new=True)  # before the work of editing
        editor.edit(store, edit)
        message = editor.hand_over(
            store, edit, lambda s, *e: seeding.seed_edit(s, island, edit, *e)
        )
    else:
        message = seeding.seed(store, island, what or "")
    _say(store, message, needs_engine=True)


@click.command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@options.session
def note(words: tuple[str, ...], session: str | None) -> None:
    """Leave a note for the model.

    Put -- before one that begins with a dash.
    """
    from engine.steer import settings

    store = open_store(session)
    _say(store, settings.note(store, " ".join(words)))


@click.command()
@click.argument("mode", type=options.REVIEW)
@options.session
def review(mode: str, session: str | None) -> None:
    """Choose what needs your approval before it goes on."""
    from engine.config import Review
    from engine.steer import settings

    store = open_store(session)
    _say(store, settings.set_review(store, Review(mode)))


@click.command("budget")
@options.budgets
@options.session
def change_budget(candidates: int | None, budget: float | None, session: str | None) -> None:
    """Change how many candidates to try, or how much to spend."""
    from engine.steer import settings

    if candidates is None and budget is None:
        raise click.UsageError("Give --candidates or --budget.")
    store = open_store(session)
    _say(store, settings.set_budget(store, candidates, budget), needs_engine=True)


@click.command()
@options.session
def undo(session: str | None) -> None:
    """Take back the latest steering action."""
    from engine.steer.undo import undo

    store = open_store(session)
    _say(store, undo(store))


COMMANDS = [
    *(approve, reject, promote, veto, unveto, pin, unpin, ban, unban),
    *(seed, note, review, change_budget, undo),
]
