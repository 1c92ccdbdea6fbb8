"""Medians and intervals that assume nothing about the shape of the noise."""

from collections.abc import Sequence
from math import comb
from statistics import median

from engine.evaluate.results import Measurement, Timing

_TAIL = 0.025


def summarise(samples: Sequence[float]) -> Timing:
    """The interval runs between the two order statistics that cover the median with 95%."""
    ordered, count = sorted(samples), len(samples)
    trim, chance = 0, comb(count, 0) + comb(count, 1)
    while chance / 2**count <= _TAIL:
        trim += 1
        chance += comb(count, trim + 1)
    return Timing(median(ordered), ordered[trim], ordered[-1 - trim])


def measurement(samples: Sequence[float], baseline: Sequence[float]) -> Measurement:
    """Ratios are taken within a round, where both saw the same inputs and the same clocks."""
    ratios = [theirs / ours for ours, theirs in zip(samples, baseline, strict=True)]
    return Measurement(median(ratios), summarise(samples), tuple(samples))


def share_hidden(generation_zero: float, champion: float, limit: float) -> float | None:
    """How much of what could be gained was gained. None when there was nothing to gain."""
    room = generation_zero - limit
    return (generation_zero - champion) / room if room > 0 else None
