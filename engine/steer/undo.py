"""Takes back a person's actions, the latest first."""

from collections.abc import Callable, Sequence
from typing import Any

from engine.config import Review
from engine.errors import InputError
from engine.loop.queueing import is_proposal
from engine.space.pins import Rule
from engine.steer.branches import follow
from engine.steer.settings import check_funds, check_room, make_room
from engine.steer.veto import set_veto
from engine.store.records import UNSTARTED, Status
from engine.store.store import Store

Places = Sequence[dict[str, Any]]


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
                but = _INVERSES[name](store, **arguments) or ""
                text = store.journal.steered("undo", f"undid {what}{but}{make_room(store)}", None)
        except InputError as error:
            remedy = f"{error.remedy} The next undo takes back the action before it."
            refusal = InputError(f"{what} cannot be undone: {error.cause}", remedy)
        store.journal.spend(event, is_undone=refusal is None)
    if refusal:
        raise refusal
    return text + (follow(store) if event.kind in ("veto", "approve") else "")


def _rules(store: Store, rules: list[Any], newest: int) -> None:
    """What was proposed meanwhile is drawn again, unless a person has shown interest in it."""
    store.change_controls(rules=tuple(Rule(**each) for each in rules))
    for each in filter(is_proposal, store.candidates()[newest:]):
        if not (each.approved or each.priority or each.is_vetoed):
            store.withdraw(each.id, "it was proposed under a pin or ban that was undone")


def _review(store: Store, review: str) -> None:
    store.change_controls(review=Review(review))


def _budget(store: Store, candidates: int, budget_usd: float) -> None:
    check_room(store, candidates)
    check_funds(store, budget_usd)
    store.change_controls(candidates=candidates, budget_usd=budget_usd)


def _places(store: Store, places: Places) -> str:
    """Of several, those that are still in the queue go back. So does an unchecked one."""
    gone = [place["id"] for place in places if not _can_go_back(store, place)]
    if len(gone) == len(places):
        raise _too_late(store, gone[0])
    _restore(store, [place for place in places if place["id"] not in gone])
    return "".join(f"; #{each} is {store.candidate(each).status} by now" for each in gone)


def _can_go_back(store: Store, place: dict[str, Any]) -> bool:
    was_unchecked = place.get("status") == Status.UNCHECKED
    return was_unchecked or store.candidate(place["id"]).stage in UNSTARTED


def _restore(store: Store, places: Places) -> None:
    for place in map(dict, places):
        store.change(place.pop("id"), **place)


def _seed(
    store: Store,
    added: int | None = None,
    places: Places = (),
    visitor: int | None = None,
    island: int = 0,
    is_new_island: bool = False,
    growth: int = 0,
) -> None:
    if added is not None:
        if store.candidate(added).stage not in UNSTARTED:
            raise _too_late(store, added)
        store.withdraw(added, "it was undone")
    if visitor is not None:
        store.set_visits(visitor, set(store.candidate(visitor).visits) - {island})
    _restore(store, places)
    store.change_controls(candidates=store.controls().candidates - growth)
    if is_new_island:
        _close_island(store, island)


def _close_island(store: Store, island: int) -> None:
    """It stays if it has results of its own, or if a later island does."""
    candidates = store.candidates()
    homes = {each.island for each in candidates if each.finished or each.stage is Status.RUNNING}
    if island in homes or island != store.controls().islands - 1:
        return
    store.change_controls(islands=island)
    for each in (each for each in candidates if island in each.visits):
        store.set_visits(each.id, set(each.visits) - {island})


def _veto(store: Store, number: int, reason: str | None) -> None:
    set_veto(store, number, reason)


def _summary(store: Store, number: int) -> None:
    if (latest := store.summaries.latest()) is None or latest.id != number:
        raise InputError("a model has built on it since", "Edit the summary again.")
    store.summaries.remove(number)


def _too_late(store: Store, number: int) -> InputError:
    candidate = store.candidate(number)
    remedy = "It will not run." if candidate.reason else "A veto rules out one that has started."
    return InputError(f"#{number} is {candidate.status} by now", remedy)


# Each may return what it could not take back, ready to append.
_INVERSES: dict[str, Callable[..., str | None]] = {
    "rules": _rules,
    "review": _review,
    "budget": _budget,
    "places": _places,
    "requeue": _restore,
    "seed": _seed,
    "veto": _veto,
    "summary": _summary,
    "nothing": lambda store: None,
}
