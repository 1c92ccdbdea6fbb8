"""Ways to choose a parent from candidates ranked best first."""

import math
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate
from random import Random

from engine.search.population import Member

Selection = Callable[[Sequence[Member], Counter[int], Random], Member]

_BEAM_WIDTH = 3


def power_law(ranked: Sequence[Member], children: Counter[int], rng: Random) -> Member:
    """The n-th best is chosen 1/n^1.5 as often as the best."""
    sums, last = _power_sums(1 << len(ranked).bit_length()), len(ranked) - 1
    return ranked[bisect(sums, rng.random() * sums[last], 0, last)]


@cache
def _power_sums(count: int) -> list[float]:
    return list(accumulate(rank**-1.5 for rank in range(1, count + 1)))


def weighted(ranked: Sequence[Member], children: Counter[int], rng: Random) -> Member:
    """Favours scores above the median, and parents that have had few children."""
    middle = ranked[len(ranked) // 2].score
    spread = (ranked[0].score - ranked[-1].score) or 1
    weights = [
        1 / (1 + math.exp(-10 * (each.score - middle) / spread)) / (1 + children[each.id])
        for each in ranked
    ]
    return rng.choices(ranked, weights)[0]


def beam(ranked: Sequence[Member], children: Counter[int], rng: Random) -> Member:
    """The best few take turns."""
    return min(ranked[:_BEAM_WIDTH], key=lambda each: children[each.id])


SELECTIONS: dict[str, Selection] = {"power-law": power_law, "weighted": weighted, "beam": beam}
