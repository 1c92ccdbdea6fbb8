"""Chooses the next directive and knob values to try.

It keeps nothing between calls, and its only inputs are the seed and what the session has stored.
So a search goes on after a restart exactly as it would have without one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

from engine.config import SearchSettings
from engine.search.features import Knobs
from engine.search.options import Chooser, has_untried
from engine.search.population import Member, Option, Population, elites
from engine.search.region import Region
from engine.search.selection import SELECTIONS
from engine.search.threads import one_thread

EXPLORING, _EXPLOITING = 1.0, 0.7  # how much a doubt counts


@dataclass(frozen=True)
class Space:
    region: Callable[[int, str], Region]  # of a family on an island
    knobs: Knobs


@dataclass(frozen=True)
class Proposal:
    island: int
    parent: Member
    option: Option
    rationale: str


def ask(
    population: Population, space: Space, settings: SearchSettings, seed: int
) -> Proposal | None:
    """None when nothing new is left for any island."""
    turn, count = population.turn, len(population.islands)
    exploring = turn + population.by_models < settings.explore_share * settings.candidates

    def select(ranked: Sequence[Member], rng: Random) -> Member:
        among = elites(ranked) if exploring else ranked
        return SELECTIONS[settings.selection](among, population.children, rng)

    for island in ((turn + step) % count for step in range(count)):
        rng = Random(f"{seed}:{turn}")
        if parent := _parent(population, island, space, select, rng):
            return _propose(population, island, space, exploring, parent, rng)
    return None


def _parent(
    population: Population,
    island: int,
    space: Space,
    select: Callable[[Sequence[Member], Random], Member],
    rng: Random,
) -> Member | None:
    """Of a family that has something left to try. Most have, so all are sifted only if need be."""

    def is_fertile(family: str) -> bool:
        return has_untried(population, family, space.region(island, family).directives, space.knobs)

    ranked = population.islands[island]
    if ranked and is_fertile((parent := select(ranked, rng)).family):
        return parent
    fertile = set(filter(is_fertile, {each.family for each in ranked}))
    parents = [each for each in ranked if each.family in fertile]
    return select(parents, rng) if parents else None


def _propose(
    population: Population, island: int, space: Space, exploring: bool, parent: Member, rng: Random
) -> Proposal:
    with one_thread():
        chooser = Chooser(population, space.knobs, rng, EXPLORING if exploring else _EXPLOITING)
        option = chooser.choose(space.region(island, parent.family), parent.option, not exploring)
    changes = _directive_changes(parent, option) + _knob_changes(parent, option, space.knobs)
    change = ", ".join(changes) or "the same directive, written by the rules"
    return Proposal(island, parent, option, f"{'Explore' if exploring else 'Exploit'}: {change}.")


def _directive_changes(parent: Member, option: Option) -> list[str]:
    before, after = parent.directive.values(), option.directive.values()
    follows = "granularity" if before["placement"] != after["placement"] else None
    return [
        f"{name} {before[name]} -> {value}" if before[name] else f"{name} {value}"
        for name, value in after.items()
        if value is not None and value != before[name] and name != follows
    ]


def _knob_changes(parent: Member, option: Option, knobs: Knobs) -> list[str]:
    """Those that changed, and the rest of those that are not at their defaults."""
    changes = []
    for name, knob in knobs(option.family, option.directive).items():
        before, after = (dict(each.knobs).get(name, knob.value) for each in (parent, option))
        if before != after:
            changes.append(f"{name} {before} -> {after}")
        elif after != knob.value:
            changes.append(f"{name} still {after}")
    return changes
