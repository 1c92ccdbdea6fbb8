"""The timelines of a report: the baseline's and the candidate's, of one kind and on one scale."""

from collections.abc import Callable
from typing import NamedTuple

from engine.clock.lanes import Lanes
from engine.errors import CucoError
from engine.explain.timelines import model_timeline
from engine.store.records import SEED_ID, Candidate
from engine.store.store import Store

MOST_RANKS = 4


class Timelines(NamedTuple):
    shown: list[tuple[str, Lanes]]
    note: str  # how they were made, or why there are none

    @property
    def ms(self) -> float:
        return max(max(lanes.ms for _, lanes in self.shown), 1e-6)


def name_of(own: Candidate) -> str:
    return "Seed" if own.id == SEED_ID else f"Candidate {own.id}"


def timelines_of(
    store: Store, own: Candidate, base: Candidate | None, tell: Callable[[str], None]
) -> Timelines | None:
    """A measured one if it is stored. Otherwise it is modelled, which needs no GPU."""
    named = {own.id: name_of(own)}
    if base and base.id != own.id:
        named = {base.id: "Seed" if base.id == SEED_ID else "Generation 0"} | named
    if measured := store.studies.timeline(own.id):
        found = [(name, store.studies.timeline(number)) for number, name in named.items()]
        note = f"Measured on {measured.profile}. Recording slows a step a little."
        return _noted([(name, lanes) for name, lanes in found if lanes], note)
    if store.progress().key.is_scored:
        return None
    try:
        shown = [(name, _modelled(store, number, tell)) for number, name in named.items()]
    except CucoError as error:
        return Timelines([], f"None was recorded, and it could not be modelled: {error.cause}")
    return _noted(shown, f"Modelled on the {shown[-1][1].profile} profile, not measured.")


def _modelled(store: Store, number: int, tell: Callable[[str], None]) -> Lanes:
    if lanes := store.lanes(number):
        return lanes
    tell(f"modelling the timeline of #{number}")
    return model_timeline(store, number)


def _noted(shown: list[tuple[str, Lanes]], note: str) -> Timelines:
    ranks = len(shown[-1][1].compute)
    more = f" The first {MOST_RANKS} of {ranks} ranks are shown." if ranks > MOST_RANKS else ""
    return Timelines(shown, note + more)
