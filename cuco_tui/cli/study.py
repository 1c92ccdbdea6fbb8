"""Commands that look into one candidate, running it again if they must."""

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from cuco_tui.cli import options

if TYPE_CHECKING:
    from engine.clock.lanes import Lanes

_PIPED_WIDTH = 80  # columns
_again = click.option("--again", is_flag=True, help="Replace the stored one.")


@click.command()
@options.optional_id
@click.option("--modelled", is_flag=True, help="By the virtual clock, which needs no GPU.")
@_again
@options.session
@options.as_json
def timeline(
    number: int | None, modelled: bool, again: bool, session: str | None, as_json: bool
) -> None:
    """Show when each rank computes and sends; by default the champion's.

    In a session on a GPU it is measured, outside the timed runs, and stored.
    """
    from cuco_tui.cli import output
    from engine.clock.narrate import narrate
    from engine.explain.timelines import measure_timeline, model_timeline
    from engine.explain.visiting import timed_candidate

    store = options.open_store(session)
    number = timed_candidate(store, number).id
    modelled |= store.progress().key.target == "emulator"
    lanes = store.lanes(number) if modelled else store.studies.timeline(number)
    if again or lanes is None:
        output.print_line(f"{'modelling' if modelled else 'recording'} #{number}", stderr=True)
        lanes = (model_timeline if modelled else measure_timeline)(store, number)
    if as_json:
        output.print_json({"id": number} | _lanes_json(lanes))
    else:
        output.print_line(f"#{number}. {narrate(lanes)}")
        _draw(lanes)


def _draw(lanes: "Lanes") -> None:
    """Last, so that it is what stays on the screen after hundreds of spans."""
    from rich.console import Group

    from cuco_tui import lanes as picture
    from cuco_tui.cli import output

    if lanes.ms > 0:
        width = console.width if (console := output.console()).is_terminal else _PIPED_WIDTH
        rows = picture.ranks(lanes, lanes.ms, width, is_roomy=False)
        axis = picture.axis(lanes.ms, width)
        output.print_table(Group("", picture.summary(lanes), *rows, axis, picture.LEGEND))


def _lanes_json(lanes: "Lanes") -> dict[str, Any]:
    return {
        "timing": lanes.timing,
        "hardware": lanes.profile,
        "ms": lanes.ms,
        "unrecorded_ms": lanes.unrecorded_ms,
        "hidden": lanes.hidden(),
        "compute": lanes.compute,
        "sending": lanes.sending,
        "tracks": [
            track._asdict() | {"spans": [span._asdict() for span in track.spans]}
            for track in lanes.tracks
        ],
        "dropped": lanes.dropped,
    }


@click.command()
@options.optional_id
@_again
@options.session
@options.as_json
def explain(number: int | None, again: bool, session: str | None, as_json: bool) -> None:
    """Show what each choice is worth; by default the champion's.

    Each choice in which it differs from generation 0 is undone alone, verified, and timed against
    it. The result is stored, and uses none of the budget.
    """
    from cuco_tui import describe, explanation
    from cuco_tui.cli import output
    from engine.explain import explanations
    from engine.explain.visiting import timed_candidate

    store = options.open_store(session)
    candidate, key = timed_candidate(store, number), store.progress().key
    rows = explanations.stored_explanation(store, candidate.id)
    if again or rows is None:
        rows = explanations.explain(store, candidate, partial(output.print_line, stderr=True))
    if as_json:
        about = {"id": candidate.id, "timing": key.timing, "hardware": key.hardware}
        output.print_json(about | {"rows": [row.as_json() for row in rows]})
    else:
        output.print_line(f"#{candidate.id} {describe.title(candidate)}")
        output.print_table(explanation.draw(rows, key))
