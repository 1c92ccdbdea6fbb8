"""Finds the most promising untried option without listing them all: first directives, as they
come, and then the knobs of the best few."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice, product
from random import Random

import numpy as np

from engine.propose.knobs import Knob, Tuning, tuning
from engine.search.features import Knobs, Matrix, steps
from engine.search.population import Option, Population
from engine.search.region import Region, oddity
from engine.search.surrogate import surrogates
from engine.space.directive import Directive

_REACH = 2
_SHORTLIST = 5
_DRAWN_SETTINGS = 12
# Of a promise, for each step from a knob's default. Doubt alone would go straight to the ends.
_KEPT_PER_STEP = 0.88
# The same for each unusual minor choice while the clock's forecasts are first put to the test.
_KEPT_PER_ODDITY, _OPENING_SCORES = 0.8, 2
_JITTER = 0.05


def has_untried(
    population: Population, family: str, directives: Sequence[Directive], knobs: Knobs
) -> bool:
    return any(
        Option(each, (), family) not in population.tried
        or any(_untried_settings(population, family, each, knobs))
        for each in directives
    )


def _untried(
    population: Population, family: str, region: Region, ranked: Sequence[Directive], knobs: Knobs
) -> Iterator[Option]:
    """Of the region, in the order of `ranked`. Defaults come first, since they are known without
    writing the schedule."""
    if (family, region) not in population.spent:
        is_spent = True
        for option in (Option(each, (), family) for each in ranked):
            if option not in population.tried:
                is_spent = False
                yield option
        if is_spent:
            population.spent.add((family, region))
    for directive in ranked:
        yield from _untried_settings(population, family, directive, knobs)


def _untried_settings(
    population: Population, family: str, directive: Directive, knobs: Knobs
) -> Iterator[Option]:
    if (family, directive) in population.spent:
        return
    own, is_spent = knobs(family, directive), True
    for values in product(*(each.options for each in own.values())):
        option = Option(directive, tuning(own, dict(zip(own, values, strict=True))), family)
        if option not in population.tried:
            is_spent = False
            yield option
    if is_spent:
        population.spent.add((family, directive))


class Chooser:
    def __init__(self, population: Population, knobs: Knobs, rng: Random, boldness: float) -> None:
        self._population, self._knobs, self._rng, self._boldness = population, knobs, rng, boldness
        # Trust is only ever tested where the search goes, so every other turn allows for less.
        doubts_clock = population.turn % 2 == 1
        self._scout, self._surrogate = surrogates(population, knobs, doubts_clock)
        tests_clock = bool(population.modelled_ms) and len(population.scores) < _OPENING_SCORES
        self._oddity_cost = -math.log(_KEPT_PER_ODDITY) * tests_clock

    def choose(self, region: Region, parent: Option, stays_near: bool) -> Option:
        """The region must have an untried option in the parent's family."""
        family, anchors = parent.family, [parent, self._favourite(parent)]
        favourite = anchors[1]
        is_new = favourite.family == family and favourite not in self._population.tried
        if is_new and favourite.directive in region:
            return favourite  # the clock's choice deserves a try just as it was modelled
        apart = np.min([region.distances(each.directive) for each in anchors], axis=0)
        promise = self._scout.promise_of(region, family, self._boldness)
        worth = self._worth(promise) - region.oddities * self._oddity_cost
        order = np.lexsort((-worth, stays_near * (apart > _REACH)))
        ranked = list(map(region.directives.__getitem__, order.tolist()))
        own = [each.directive for each in anchors if each.directive in region]
        options = [
            option
            for directive in dict.fromkeys([*own, *ranked[:_SHORTLIST]])
            for option in self._settings(family, directive, anchors)
            if option not in self._population.tried
        ]
        options = options or list(
            islice(_untried(self._population, family, region, ranked, self._knobs), _SHORTLIST)
        )
        moved = np.array([sum(map(abs, steps(each, self._knobs).values())) for each in options])
        odd = np.array([oddity(each.directive) for each in options])
        promise = self._surrogate.promise(self._surrogate.features.of(options), self._boldness)
        worth = self._worth(promise) - odd * self._oddity_cost
        return options[int((worth + moved * math.log(_KEPT_PER_STEP)).argmax())]

    def _favourite(self, parent: Option) -> Option:
        """Of all that were modelled, measured or queued, the one expected to be fastest."""
        known = self._surrogate.known
        return known[self._surrogate.expected.argmax()] if known else parent

    def _worth(self, promise: Matrix) -> Matrix:
        jitter = np.random.default_rng(self._rng.getrandbits(64)).normal(0, _JITTER, len(promise))
        return np.asarray(np.log(promise) + jitter)

    def _settings(self, family: str, directive: Directive, anchors: list[Option]) -> list[Option]:
        knobs = tuple(self._knobs(family, directive).values())
        starts = dict.fromkeys([(), *(each.knobs for each in anchors)])
        tunings = dict.fromkeys(near for each in starts for near in _around(knobs, each, self._rng))
        return [Option(directive, each, family) for each in tunings]


def _around(knobs: tuple[Knob, ...], start: Tuning, rng: Random) -> Iterator[Tuning]:
    """The start, each change of one knob, and a few changes of two."""
    kept, changed = _neighbours(knobs, start)
    yield kept
    yield from changed
    for _ in range(_DRAWN_SETTINGS if len(knobs) > 1 else 0):
        yield rng.choice(_neighbours(knobs, rng.choice(changed))[1])


@lru_cache(1024)
def _neighbours(knobs: tuple[Knob, ...], start: Tuning) -> tuple[Tuning, list[Tuning]]:
    """As much of the start as these knobs allow, and that with each value of each knob."""
    own = {each.name: each for each in knobs}
    kept = {name: value for name, value in start if name in own and value in own[name].options}
    changes = ({knob.name: value} for knob in knobs for value in knob.options)
    return tuning(own, kept), [tuning(own, kept | each) for each in changes]
