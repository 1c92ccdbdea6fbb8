"""Places options in a space where those that should take the same time are close together."""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from engine.propose.knobs import Knob
from engine.search.population import Option
from engine.space.directive import NAMED_VALUES, Completion, Directive, Granularity

Matrix = NDArray[np.floating]
# The knobs that a family has under a directive, at their defaults.
Knobs = Callable[[str, Directive], Mapping[str, Knob]]

# How far another value moves an option, before anything is measured. 0.1 is about 2% of its time.
_MAJOR = {
    "backend": 0.5,
    "placement": 0.5,
    "granularity": 0.3,
    "barrier": 0.4,  # it makes ranks wait for each other, unlike every other completion
    "chunks": 0.35,  # for each doubling
    "family": 0.5,
}
MINOR = {"completion": 0.05, "issuer": 0.04, "contexts": 0.03, "scope": 0.02, "ordering": 0.02}
_KNOB_STEP = 0.12
_CHUNKS_LIKE_TILES = 4

_NAMED = [(name, value) for name, values in NAMED_VALUES.items() for value in values]
_DIRECTIVE_COLUMNS = [*(name for name, _ in _NAMED), "barrier", "chunks"]
_SIDE = math.sqrt(0.5)  # two values of a dimension are then 1 apart


def is_major(dimension: str) -> bool:
    return dimension in _MAJOR


def relevance(dimension: str) -> float:
    return _MAJOR.get(dimension) or MINOR.get(dimension, _KNOB_STEP)


@lru_cache(16384)
def directive_row(directive: Directive) -> Matrix:
    is_tiled = directive.granularity is Granularity.PER_TILE
    pieces = directive.chunks or (_CHUNKS_LIKE_TILES if is_tiled else 1)
    named = [_SIDE * (getattr(directive, name) is value) for name, value in _NAMED]
    return np.array([*named, directive.completion is Completion.BARRIER, math.log2(pieces)])


class Features:
    """Has a column for each knob and family among the known options. Any other option's own knobs
    and family share one last column, since all that matters is their distance from those."""

    def __init__(self, known: Sequence[Option], knobs: Knobs) -> None:
        self._knobs = knobs
        names = sorted({name for each in known for name, _ in each.knobs})
        families = sorted({each.family for each in known})
        self._knob_columns = {name: column for column, name in enumerate(names)}
        self._family_columns = {name: column for column, name in enumerate(families, len(names))}
        rest = [*(f"knob {name}" for name in names), *["family"] * len(families), "unseen"]
        self.dimensions = [*_DIRECTIVE_COLUMNS, *rest]

    def of(self, options: Sequence[Option]) -> Matrix:
        rows, own = np.zeros((len(options), len(self.dimensions))), len(_DIRECTIVE_COLUMNS)
        if options:
            rows[:, :own] = [directive_row(each.directive) for each in options]
            rows[:, own:] = [self._rest(each) for each in options]
        return rows

    def like(self, option: Option, directives: Matrix) -> Matrix:
        """Of the option with each of these rows in place of its directive's. They are many, and
        only make a shortlist, so single precision will do."""
        rows = np.empty((len(directives), len(self.dimensions)), np.float32)
        rows[:, : len(_DIRECTIVE_COLUMNS)] = directives
        rows[:, len(_DIRECTIVE_COLUMNS) :] = self._rest(option)
        return rows

    def _rest(self, option: Option) -> list[float]:
        row = [0.0] * (len(self.dimensions) - len(_DIRECTIVE_COLUMNS))
        places = [(self._knob_columns.get(n), at) for n, at in steps(option, self._knobs).items()]
        for column, place in (*places, (self._family_columns.get(option.family), _SIDE)):
            if column is None:
                row[-1] = math.hypot(row[-1], place)
            else:
                row[column] = place
        return row


@lru_cache(1024)
def steps(option: Option, knobs: Knobs) -> Mapping[str, int]:
    """How far each of its knobs is from the default, along that knob's options."""
    own = knobs(option.family, option.directive) if option.knobs else {}
    return {
        name: bisect_left(own[name].options, value) - own[name].options.index(own[name].value)
        for name, value in option.knobs
        if name in own
    }
