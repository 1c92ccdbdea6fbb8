"""Predicts an option's score from those measured so far, and from the virtual clock's times."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.search.features import Features, Knobs, Matrix, is_major, relevance
from engine.search.population import Option, Population

_Mask = NDArray[np.bool]

# All amounts are logarithms of a score, so 0.01 is 1%.
_SPREAD = 0.15  # between unrelated options
_NOISE = 0.004
_NOISE_PER_LOSS = 0.06  # how slow a slow one is says little about the fast ones
_FLATTENS_AT = 0.4
_LEAST_FAILURE, _FAILURE_NOISE = 0.15, 0.06
_FINE_IN_ERROR = 2.0  # the clock sees little of minor dimensions and knobs
_RAISED, _COST_OF_RAISING = 5.0, 2.0  # a dimension's relevance; the evidence for it, in nats
_LEAST_GAIN_IN_DOUBT = 0.01
MOST_KNOWN = 100
_AMPLE = 1e12  # above any sum of whitened squares
_LEAST_HALF = 16


class _Belief(NamedTuple):
    """A score is `trust` times what the clock would say, plus an error."""

    trust: float
    error: float
    cost: float  # in nats, before any evidence
    raised: frozenset[str] = frozenset()


_WITH_CLOCK = _Belief(1, 0.05, 0), _Belief(0.6, 0.1, 1), _Belief(0, _SPREAD, 3)
_WITHOUT_CLOCK = (_Belief(0, _SPREAD, 0),)


class Surrogate:
    """One Gaussian process over modelled and measured options. Far from any measurement it says
    what the clock says of similar options. How far to trust the clock, and which minor dimensions
    matter after all, are chosen by the likelihood of the measurements."""

    def __init__(self, population: Population, knobs: Knobs, doubts_clock: bool = False) -> None:
        modelled, scores = population.modelled_ms, _most_telling(population.scores)
        self.known = [*modelled, *scores, *population.pending]
        self.features = Features(self.known, knobs)
        self._points = self.features.of(self.known)
        self._is_real = np.arange(len(self.known)) >= len(modelled)
        clock, real = _losses([1 / ms for ms in modelled.values()]), _losses(list(scores.values()))
        self._values, noise = np.hstack([clock, real])
        self._noise = np.append(noise, [_NOISE] * len(population.pending))
        with_clock = _WITH_CLOCK[1:] if doubts_clock else _WITH_CLOCK
        self._usual = np.array([relevance(name) for name in self.features.dimensions])
        self._is_minor = np.array([not is_major(name) for name in self.features.dimensions])
        self._centred = _centred(self._values, self._is_real[: len(self._values)])
        self._belief = self._likeliest(with_clock if modelled else _WITHOUT_CLOCK)
        # Those that are pending lower the doubt around them, which spreads a batch.
        lower = np.linalg.cholesky(self._within(self._belief, len(self.known)))
        self._whitener = _inverse(lower)
        seen = self._whitener[: len(self._values), : len(self._values)]
        self._weights = seen.T @ (seen @ self._centred)
        self.expected = self._across(self._points)[:, : len(self._weights)] @ self._weights
        self._best = self.expected[self._is_real].max() if self._is_real.any() else 0

    def predict(self, points: Matrix) -> tuple[Matrix, Matrix]:
        """The mean, up to a constant, and the deviation."""
        belief, across = self._belief, self._across(points)
        prior = (belief.trust * _SPREAD) ** 2 + belief.error**2 + _SPREAD**2
        whitened = across @ self._whitener.T.astype(points.dtype)
        variance = prior - np.einsum("ij,ij->i", whitened, whitened)
        mean = across[:, : len(self._weights)] @ self._weights.astype(points.dtype)
        return mean.astype(float), np.sqrt(np.maximum(variance, 1e-10), dtype=float)

    def promise(self, points: Matrix, boldness: float = 1) -> Matrix:
        """The expected gain over the best so far, in a smooth form that never rounds to nothing."""
        mean, deviation = self.predict(points)
        gain = mean - self._best
        # The best so far may only be where the clock led. Small, sure gains would keep it there.
        if self._belief.trust < 1 and not self._is_real.all():
            boldness, gain = 1, gain - _LEAST_GAIN_IN_DOUBT
        scale = 0.58 * boldness * deviation  # this logistic then matches the normal at its centre
        return np.asarray(scale * np.logaddexp(0, np.maximum(gain / scale, -500)))

    def _likeliest(self, beliefs: Sequence[_Belief]) -> _Belief:
        cost, best = min((self._surprise(each), each) for each in beliefs)
        measured = self._points[: len(self._values)][self._is_real[: len(self._values)]]
        varies = (measured != measured[:1]).any(axis=0)
        varied = {name for name, does in zip(self.features.dimensions, varies, strict=True) if does}
        for name in sorted(each for each in varied if not is_major(each)):
            other = best._replace(raised=best.raised | {name}, cost=best.cost + _COST_OF_RAISING)
            if (surprise := self._surprise(other)) < cost:
                cost, best = surprise, other
        return best

    def _surprise(self, belief: _Belief) -> float:
        """Factored with the values as a last row, the covariance whitens them as it goes."""
        count = len(self._values)
        bordered = np.empty((count + 1, count + 1))
        bordered[:count, :count] = self._within(belief, count)
        bordered[count] = bordered[:, count] = np.append(self._centred, _AMPLE)
        lower = np.linalg.cholesky(bordered)
        whitened = lower[count, :count]
        return float(whitened @ whitened / 2 + np.log(lower.diagonal()[:count]).sum() + belief.cost)

    def _within(self, belief: _Belief, count: int) -> Matrix:
        own = self._covariance(belief, self._points[:count], self._is_real[:count], count)
        own.flat[:: count + 1] += self._noise[:count] ** 2
        return own

    def _across(self, points: Matrix) -> Matrix:
        return self._covariance(self._belief, points, np.ones(len(points), bool), len(self.known))

    def _covariance(self, belief: _Belief, points: Matrix, is_real: _Mask, count: int) -> Matrix:
        """With the first `count` known ones."""
        known, known_is_real, usual = self._points[:count], self._is_real[:count], self._usual
        raised = [_RAISED if name in belief.raised else 1 for name in self.features.dimensions]
        scales = usual * np.where(self._is_minor, _FINE_IN_ERROR**belief.trust, 1) * raised
        covariance = _likeness(points, known, scales)
        covariance *= belief.error**2
        covariance += _SPREAD**2  # for the baseline, which the two kinds of score do not share
        if not self._is_real.all():
            covariance *= np.outer(is_real, known_is_real)
            shares = (1 + (belief.trust - 1) * each for each in (is_real, known_is_real))
            covariance += _SPREAD**2 * _likeness(points, known, usual) * np.outer(*shares)
        return covariance


def _centred(values: Matrix, is_real: _Mask) -> Matrix:
    centred = values.copy()
    for part in (each for each in (is_real, ~is_real) if each.any()):
        centred[part] -= values[part].mean()
    return centred


def _likeness(these: Matrix, those: Matrix, scales: Matrix) -> Matrix:
    """Matérn's kernel of order 5/2, as precise as `these` are. It works in place, since most of a
    proposal is spent here."""
    weights, those = (5 * scales**2).astype(these.dtype), those.astype(these.dtype, copy=False)
    apart: Matrix = these @ (-2 * weights * those).T
    apart += (these**2 @ weights)[:, None]
    apart += those**2 @ weights
    np.sqrt(np.abs(apart, out=apart), out=apart)  # rounding can leave a square below zero
    likeness = apart * (1 / 3)
    likeness += 1
    likeness *= apart
    likeness += 1
    likeness *= np.exp(np.negative(apart, out=apart), out=apart)
    return likeness


def _inverse(lower: Matrix) -> Matrix:
    """By halves. numpy's own cannot be told that a matrix is triangular, and takes far longer."""
    if (half := len(lower) // 2) < _LEAST_HALF:
        return np.asarray(np.linalg.inv(lower))
    inverse = np.zeros_like(lower)
    top = inverse[:half, :half] = _inverse(lower[:half, :half])
    bottom = inverse[half:, half:] = _inverse(lower[half:, half:])
    inverse[half:, :half] = -bottom @ lower[half:, :half] @ top
    return inverse


def _losses(scores: Sequence[float | None]) -> Matrix:
    """Each one's value below the best, and its noise. Large losses are flattened, and a failure
    is a doubtful loss, so that a few of either cannot bend the whole fit."""
    best = max(filter(None, scores), default=1)
    losses = [s and _FLATTENS_AT * math.log1p(math.log(best / s) / _FLATTENS_AT) for s in scores]
    pairs = [
        (-loss, _NOISE + _NOISE_PER_LOSS * loss) if loss is not None else _failure(losses)
        for loss in losses
    ]
    return np.array(pairs).reshape(-1, 2).T


def _failure(losses: Sequence[float | None]) -> tuple[float, float]:
    known = [each for each in losses if each is not None]
    return -max(_LEAST_FAILURE, float(np.median(known or [0]))), _FAILURE_NOISE


def _most_telling(scores: Mapping[Option, float | None]) -> Mapping[Option, float | None]:
    """The best and the latest, so that a long session's proposals cost no more than these."""
    if len(scores) <= MOST_KNOWN:
        return scores
    ranked, half = sorted(scores, key=lambda each: -(scores[each] or 0)), MOST_KNOWN // 2
    return {each: scores[each] for each in (*ranked[:half], *list(scores)[-half:])}
