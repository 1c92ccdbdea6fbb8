"""Predicts a directive's score from those of the directives tried so far."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from engine.space.directive import NAMED_VALUES, Directive

Matrix = NDArray[np.float64]

_NOISE = 0.02  # as a share of the variance between directives
_KEPT_PER_CHANGE = 0.6  # of the likeness between two directives
_LEAST_SPREAD = 0.02


class Surrogate:
    """A Gaussian process on the logarithm of the score.

    Half of the kernel adds up shared values, which learns what each value is worth anywhere. The
    other half multiplies them, which learns what works only in combination.
    """

    def __init__(self, space: Sequence[Directive]) -> None:
        self._index = {directive: index for index, directive in enumerate(space)}
        likeness = np.array(
            [_equal([getattr(each, name) for each in space]) for name in NAMED_VALUES]
            + [_near([math.log2(each.chunks or 1) for each in space])]
        )
        varied = likeness[likeness.min(axis=(1, 2), initial=1) < 1] if len(space) > 1 else likeness
        together = (_KEPT_PER_CHANGE + (1 - _KEPT_PER_CHANGE) * varied).prod(axis=0)
        self._kernel: Matrix = (varied.mean(axis=0) + together) / 2

    def predict(
        self, scores: Mapping[Directive, float | None], pending: Sequence[Directive]
    ) -> dict[Directive, tuple[float, float]]:
        """The mean and deviation for each directive. A score of None is a failure, and counts as
        the worst seen. Pending directives lower the doubt around them, which spreads a batch."""
        logs = {each: math.log(score) for each, score in scores.items() if score}
        worst = min(logs.values(), default=0) - _LEAST_SPREAD
        seen = np.array([logs.get(each, worst) for each in scores])
        centre, spread = (seen.mean(), max(seen.std(), _LEAST_SPREAD)) if scores else (0, 1)
        mean = centre + self._weights(list(scores))[1].T @ (seen - centre)
        across, weights = self._weights([*scores, *pending])
        deviation = spread * np.sqrt(np.clip(1 - (across * weights).sum(axis=0), 0, 1))
        return {each: (float(mean[i]), float(deviation[i])) for each, i in self._index.items()}

    def _weights(self, known: list[Directive]) -> tuple[Matrix, Matrix]:
        rows = [self._index[each] for each in known]
        across = self._kernel[rows]
        within = across[:, rows] + _NOISE * np.eye(len(rows))
        return across, np.linalg.solve(within, across).astype(np.float64)


def _equal(values: list[object]) -> Matrix:
    column = np.array([str(value) for value in values])
    return np.asarray(np.equal.outer(column, column), np.float64)


def _near(values: list[float]) -> Matrix:
    return np.asarray(np.exp(-(np.subtract.outer(values, values) ** 2) / 4))
