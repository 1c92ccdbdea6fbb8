"""Chooses the next directive and knob values to try.

It keeps nothing between calls, and its only inputs are the seed and what the session has stored.
So a search goes on after a restart exactly as it would have without one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from engine.config import SearchSettings
from engine.search.features import Knobs
from engine.search.options import Chooser, untried
from engine.search.population import Member, Option, Population, elites
from engine.search.region import Region
from engine.search.selection import SELECTIONS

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
    for index in ((turn + step) % count for step in range(count)):
        ranked = population.islands[index]
        fertile = {
            family
            for family in {each.family for each in ranked}
            if any(untried(population, family, space.region(index, family).directives, space.knobs))
        }
        if parents := [each for each in ranked if each.family in fertile]:
            return _propose(population, index, parents, space, settings, Random(f"{seed}:{turn}"))
    return None


def _propose(
    population: Population,
    island: int,
    parents: list[Member],
    space: Space,
    settings: SearchSettings,
    rng: Random,
) -> Proposal:
    exploring = (
        population.turn + population.by_models < settings.explore_share * settings.candidates
    )
    select = SELECTIONS[settings.selection]
    parent = select(elites(parents) if exploring else parents, population.children, rng)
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
