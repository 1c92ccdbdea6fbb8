"""Takes back a person's actions, the latest first."""

from collections.abc import Callable, Sequence
from typing import Any

from engine.config import Review
from engine.errors import InputError
from engine.session.records import UNSTARTED, Status
from engine.session.store import Store
from engine.space.pins import Rule
from engine.steer.branches import follow
from engine.steer.settings import check_room, make_room
from engine.steer.veto import set_veto

_DECIDED = UNSTARTED | {Status.REJECTED, Status.DROPPED}


def undo(store: Store) -> str:
    """One that can no longer be undone is reported, and the next call passes over it."""
    refusal = None
    with store.transaction():
        if (last := store.journal.last_undoable()) is None:
            raise InputError("there is nothing to undo", "`cuco log` shows what has been done.")
        event, (name, arguments) = last
        what = "the note" if event.kind == "note" else f"'{event.text}'"
        try:
            with store.transaction():
                _INVERSES[name](store, **arguments)
                text = store.journal.steered("undo", f"undid {what}{make_room(store)}", None)
        except InputError as error:
            remedy = f"{error.remedy} The next undo takes back the action before it."
            refusal = InputError(f"{what} cannot be undone: {error.cause}", remedy)
        store.journal.spend(event, is_undone=refusal is None)
    if refusal:
        raise refusal
    return text + (follow(store) if event.kind in ("veto", "approve") else "")


def _controls(store: Store, rules: list[Any] | None = None, review: str | None = None) -> None:
    if rules is not None:
        store.change_controls(rules=tuple(Rule(**each) for each in rules))
    if review is not None:
        store.change_controls(review=Review(review))


def _budget(store: Store, candidates: int, budget_usd: float) -> None:
    check_room(store, candidates)
    store.change_controls(candidates=candidates, budget_usd=budget_usd)


def _places(store: Store, places: Sequence[dict[str, Any]]) -> None:
    """Of several, those that have not started since go back."""
    restored = 0
    for place in map(dict, places):
        number, had_finished = place.pop("id"), place.pop("finished")
        if had_finished or store.candidate(number).stage in _DECIDED:
            store.change(number, **place)
            restored += 1
    if places and not restored:
        raise _too_late(store, places[0]["id"])


def _seed(
    store: Store,
    added: int | None = None,
    places: Sequence[dict[str, Any]] = (),
    visitor: int | None = None,
    island: int | None = None,
    **controls: int,
) -> None:
    if added is not None:
        if store.candidate(added).stage not in UNSTARTED:
            raise _too_late(store, added)
        store.withdraw(added, "it was undone")
    if visitor is not None:
        store.set_visits(visitor, set(store.candidate(visitor).visits) - {island or 0})
    _places(store, places)
    homes = (c.island for c in store.candidates() if c.finished or c.stage is Status.RUNNING)
    if controls and controls["islands"] in homes:  # the new island has results of its own
        del controls["islands"]
    store.change_controls(**controls)


def _too_late(store: Store, number: int) -> InputError:
    cause = f"#{number} is {store.candidate(number).status} by now"
    return InputError(cause, "A veto rules out one that has started.")


_INVERSES: dict[str, Callable[..., object]] = {
    "controls": _controls,
    "budget": _budget,
    "places": _places,
    "seed": _seed,
    "veto": set_veto,
    "nothing": lambda store: None,
}
