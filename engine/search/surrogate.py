"""Predicts an option's score from those measured so far, and from the virtual clock's times."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from engine.search.features import Features, Knobs, Matrix, is_major, relevance
from engine.search.population import Option, Population

# All amounts are logarithms of a score, so 0.01 is 1%.
_SPREAD = 0.15  # between unrelated options
_NOISE = 0.004
_NOISE_PER_LOSS = 0.06  # how slow a slow one is says little about the fast ones
_FLATTENS_AT = 0.4
_LEAST_FAILURE, _FAILURE_NOISE = 0.15, 0.06
_FINE_IN_ERROR = 2.0  # the clock sees little of minor dimensions and knobs
_RAISED, _COST_OF_RAISING = 5.0, 2.0  # a dimension's relevance; the evidence for it, in nats
_LEAST_GAIN_IN_DOUBT = 0.01
_MOST_KNOWN = 100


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
        self._belief = self._likeliest(with_clock if modelled else _WITHOUT_CLOCK)
        seen, within = len(self._values), self._within(self._belief, len(self.known))
        self._weights = np.linalg.solve(within[:seen, :seen], self._centred())
        # Those that are pending lower the doubt around them, which spreads a batch.
        self._whitener = np.linalg.inv(np.linalg.cholesky(within))
        self.expected = self.predict(self._points)[0]
        self._best = max(self.expected[self._is_real], default=0)

    def predict(self, points: Matrix) -> tuple[Matrix, Matrix]:
        """The mean, up to a constant, and the deviation."""
        belief = self._belief
        across = self._covariance(belief, points, np.ones(len(points)), len(self.known))
        prior = (belief.trust * _SPREAD) ** 2 + belief.error**2 + _SPREAD**2
        variance = prior - ((across @ self._whitener.T) ** 2).sum(axis=1)
        mean = across[:, : len(self._weights)] @ self._weights
        return mean, np.sqrt(np.maximum(variance, 1e-10))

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
        lower = np.linalg.cholesky(self._within(belief, len(self._values)))
        whitened = np.linalg.solve(lower, self._centred())
        return float(whitened @ whitened / 2 + np.log(lower.diagonal()).sum() + belief.cost)

    def _centred(self) -> Matrix:
        values, is_real = self._values.copy(), self._is_real[: len(self._values)]
        for part in (each for each in (is_real, ~is_real) if each.any()):
            values[part] -= values[part].mean()
        return np.asarray(values)

    def _within(self, belief: _Belief, count: int) -> Matrix:
        is_real = self._is_real[:count].astype(np.float64)
        own = self._covariance(belief, self._points[:count], is_real, count)
        return np.asarray(own + np.diag(self._noise[:count] ** 2))

    def _covariance(self, belief: _Belief, points: Matrix, is_real: Matrix, count: int) -> Matrix:
        """With the first `count` known ones."""
        known, known_is_real = self._points[:count], self._is_real[:count] * 1.0
        names = self.features.dimensions
        usual = np.array([relevance(name) for name in names])
        fine = np.array([1 if is_major(name) else _FINE_IN_ERROR**belief.trust for name in names])
        scales = usual * fine * [_RAISED if name in belief.raised else 1 for name in names]
        # The constant is for the baseline, which the two kinds of score do not share.
        error = belief.error**2 * _likeness(points * scales, known * scales) + _SPREAD**2
        covariance = error * np.outer(is_real, known_is_real)
        if not self._is_real.all():
            shares = (1 + (belief.trust - 1) * each for each in (is_real, known_is_real))
            covariance += _SPREAD**2 * _likeness(points * usual, known * usual) * np.outer(*shares)
        return np.asarray(covariance)


def _likeness(these: Matrix, those: Matrix) -> Matrix:
    """Matérn's kernel of order 5/2."""
    squares = (these**2).sum(axis=1)[:, None] + (those**2).sum(axis=1) - 2 * these @ those.T
    apart = np.sqrt(5 * np.maximum(squares, 0))
    return np.asarray((1 + apart + apart**2 / 3) * np.exp(-apart))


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
    if len(scores) <= _MOST_KNOWN:
        return scores
    ranked, half = sorted(scores, key=lambda each: -(scores[each] or 0)), _MOST_KNOWN // 2
    return {each: scores[each] for each in (*ranked[:half], *list(scores)[-half:])}
