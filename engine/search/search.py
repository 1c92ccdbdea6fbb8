"""Chooses the next directive to try.

It keeps nothing between calls, and its only inputs are the seed and what the session has stored.
So a search goes on after a restart exactly as it would have without one.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from engine.config import SearchSettings
from engine.search.population import Member, Population, cell_of, elites
from engine.search.selection import SELECTIONS
from engine.search.surrogate import Surrogate
from engine.space.directive import Directive

_EXPLOIT_REACH = 2


@dataclass(frozen=True)
class Proposal:
    island: int
    parent: Member
    directive: Directive
    rationale: str


def ask(
    population: Population,
    spaces: Sequence[Sequence[Directive]],
    settings: SearchSettings,
    seed: int,
) -> Proposal | None:
    """`spaces` holds what each island may try. None when nothing new is left for any."""
    turn, count = population.turn, len(spaces)
    for index in ((turn + step) % count for step in range(count)):
        ranked = population.islands[index]
        untried = {
            family: [each for each in spaces[index] if (family, each) not in population.tried]
            for family in {each.family for each in ranked}
        }
        if parents := [each for each in ranked if untried[each.family]]:
            return _propose(population, index, parents, untried, settings, Random(f"{seed}:{turn}"))
    return None


def _propose(
    population: Population,
    island: int,
    parents: list[Member],
    untried: dict[str, list[Directive]],
    settings: SearchSettings,
    rng: Random,
) -> Proposal:
    exploring = (
        population.turn + population.by_models < settings.explore_share * settings.candidates
    )
    select = SELECTIONS[settings.selection]
    parent = select(elites(parents) if exploring else parents, population.children, rng)
    left = untried[parent.family]
    options = _unexplored(population, left) if exploring else _neighbours(parent.directive, left)
    known = dict.fromkeys([*left, *population.scores, *population.pending])
    predictions = Surrogate(list(known)).predict(population.scores, population.pending)

    def promise(directive: Directive) -> float:
        mean, deviation = predictions[directive]
        return mean + (1 if exploring else 0.3) * deviation * rng.gauss(1, 0.5)

    directive = max(options, key=promise)
    phase = "Explore" if exploring else "Exploit"
    return Proposal(island, parent, directive, f"{phase}: {_change(parent, directive)}.")


def _unexplored(population: Population, untried: list[Directive]) -> list[Directive]:
    """Those in the archive's least visited cells."""
    visits = Counter(map(cell_of, [*population.scores, *population.pending]))
    fewest = min(visits[cell_of(each)] for each in untried)
    return [each for each in untried if visits[cell_of(each)] == fewest]


def _neighbours(parent: Directive, untried: list[Directive]) -> list[Directive]:
    distances = {each: parent.distance(each) for each in untried}
    reach = max(_EXPLOIT_REACH, min(distances.values()))
    return [each for each, distance in distances.items() if distance <= reach]


def _change(parent: Member, directive: Directive) -> str:
    before = parent.directive.values()
    changes = [
        f"{name} {before[name]} -> {value}" if before[name] else f"{name} {value}"
        for name, value in directive.values().items()
        if value is not None and value != before[name] and name != "granularity"
    ]
    return ", ".join(changes) or "the same directive, written by the rules"
