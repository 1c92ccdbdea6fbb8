"""Predicts an option's score from those measured so far, and from the virtual clock's times."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.search.features import Features, Knobs, Matrix, is_major, relevance
from engine.search.population import Option, Population
from engine.search.region import Region

_Mask = NDArray[np.bool]
_Scored = tuple[Option, float | None]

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
_LONG_SEARCH, _NEWS_AT_ONCE = 48, 16  # in results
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

    def __init__(
        self,
        population: Population,
        knobs: Knobs,
        doubts_clock: bool = False,
        earlier: "Surrogate | None" = None,
    ) -> None:
        """It takes over an earlier one's features and belief, which cost the most to find."""
        modelled, scores = population.modelled_ms, population.scores
        self.known = [*modelled, *scores, *population.pending]
        self.features: Features = earlier.features if earlier else Features(self.known, knobs)
        self._points = self.features.of(self.known)
        self._is_real = np.arange(len(self.known)) >= len(modelled)
        clock, real = _losses([1 / ms for ms in modelled.values()]), _losses(list(scores.values()))
        self._values, noise = np.hstack([clock, real])
        self._noise = np.append(noise, [_NOISE] * len(population.pending))
        self._centred = _centred(self._values, self._is_real[: len(self._values)])
        beliefs = (_WITH_CLOCK[1:] if doubts_clock else _WITH_CLOCK) if modelled else _WITHOUT_CLOCK
        self._belief: _Belief = earlier._belief if earlier else self._likeliest(beliefs)
        self._fit()
        self._promises: dict[tuple[Region, str, float], Matrix] = {}

    def _fit(self) -> None:
        # Those that are pending lower the doubt around them, which spreads a batch.
        within, count = self._within(self._belief, len(self.known)), len(self._values)
        self._whitener = _inverse(np.linalg.cholesky(within))
        seen = self._whitener[:count, :count]
        self._weights = seen.T @ (seen @ self._centred)
        is_plain = self._is_real.all()
        across = within - np.diag(self._noise**2) if is_plain else self._across(self._points)
        self.expected = across[:, :count] @ self._weights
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

    def promise_of(self, region: Region, family: str, boldness: float) -> Matrix:
        """Of each of its directives, with the knobs at their defaults."""
        if (key := (region, family, boldness)) not in self._promises:
            points = self.features.like(Option(region.directives[0], (), family), region.rows)
            self._promises[key] = self.promise(points, boldness)
        return self._promises[key]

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
        known, known_is_real = self._points[:count], self._is_real[:count]
        usual, scales = _scales(self.features.dimensions, belief)
        covariance = _likeness(points, known, scales)
        covariance *= belief.error**2
        covariance += _SPREAD**2  # for the baseline, which the two kinds of score do not share
        if not self._is_real.all():
            covariance *= np.outer(is_real, known_is_real)
            shares = (1 + (belief.trust - 1) * each for each in (is_real, known_is_real))
            covariance += _SPREAD**2 * _likeness(points, known, usual) * np.outer(*shares)
        return covariance


def surrogates(
    population: Population, knobs: Knobs, doubts_clock: bool
) -> tuple[Surrogate, Surrogate]:
    """One to make a shortlist and one to choose from it. In a long search the first lacks the
    latest few scores, and so serves for many proposals."""
    if (count := len(population.scores) + population.left_out) < _LONG_SEARCH:
        return (only := Surrogate(population, knobs, doubts_clock)), only
    scores, modelled = list(population.scores.items()), tuple(population.modelled_ms.items())
    cut = max(0, len(scores) - news_among(count))
    settled = _most_telling(scores[:cut])
    scout = _settled(modelled, settled, knobs, doubts_clock and bool(modelled))
    told = replace(population, scores=dict([*settled, *scores[cut:]]))
    return scout, Surrogate(told, knobs, earlier=scout)


def news_among(results: int) -> int:
    """How many of the latest a long search's shortlist has yet to learn from."""
    return results % _NEWS_AT_ONCE


@lru_cache(2)
def _settled(
    modelled: tuple[tuple[Option, float], ...],
    scores: tuple[_Scored, ...],
    knobs: Knobs,
    doubts_clock: bool,
) -> Surrogate:
    known = Population([], scores=dict(scores), modelled_ms=dict(modelled))
    return Surrogate(known, knobs, doubts_clock)


@lru_cache(64)
def _scales(dimensions: tuple[str, ...], belief: _Belief) -> tuple[Matrix, Matrix]:
    """Of what the clock would say, and of its error."""
    usual = np.array([relevance(name) for name in dimensions])
    fine = [1 if is_major(name) else _FINE_IN_ERROR**belief.trust for name in dimensions]
    return usual, usual * fine * [_RAISED if name in belief.raised else 1 for name in dimensions]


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


def _most_telling(scores: Sequence[_Scored]) -> tuple[_Scored, ...]:
    """The best and the latest, so that a long session's proposals cost no more than these."""
    if len(scores) <= MOST_KNOWN:
        return tuple(scores)
    ranked, half = sorted(scores, key=lambda each: -(each[1] or 0)), MOST_KNOWN // 2
    return tuple(dict([*ranked[:half], *scores[-half:]]).items())
