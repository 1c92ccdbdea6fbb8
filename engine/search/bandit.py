"""Shares the evaluations among the rules, the models and their operators, by what each has gained.

Like `ask`, it keeps nothing between calls.
"""

from collections.abc import Mapping, Sequence
from random import Random
from typing import NamedTuple

RULES = ""  # as a proposer; any other is a model's name
_LEAST_PRIOR = 0.01
# An arm starts as if one try had gained this many times the average, so each gets its chance.
_OPTIMISM = 2
_EXPLORING = {"rewrite": 0.7, "diff": 0.15, "crossover": 0.15}
_EXPLOITING = {"rewrite": 0.15, "diff": 0.7, "crossover": 0.15}


class Pull(NamedTuple):
    proposer: str
    operator: str | None
    gain: float | None  # the logarithm of the speed-up over its parent, or 0. None until it has run


def least_share(share: float, models: int) -> float:
    """Of each model."""
    return min(share, 1 / models)


def choose_proposer(
    pulls: Sequence[Pull], proposers: Sequence[str], share: float, rng: Random
) -> str:
    """A model that would fall below its least share goes first, so one has the first turn."""
    models = [each for each in proposers if each != RULES]
    counts = {each: sum(pull.proposer == each for pull in pulls) for each in models}
    neediest = min(models, key=counts.__getitem__)
    if counts[neediest] < least_share(share, len(models)) * (len(pulls) + 1):
        return neediest
    gains = [(each.proposer, each.gain) for each in pulls]
    return _draw(dict.fromkeys(proposers, 1.0), gains, rng)


def choose_operator(pulls: Sequence[Pull], exploring: bool, can_cross: bool, rng: Random) -> str:
    mix = _EXPLORING if exploring else _EXPLOITING
    priors = {name: share for name, share in mix.items() if can_cross or name != "crossover"}
    return _draw(priors, [(each.operator, each.gain) for each in pulls if each.operator], rng)


def _draw(priors: Mapping[str, float], pulls: list[tuple[str, float | None]], rng: Random) -> str:
    """In proportion to each arm's prior times its mean gain."""
    done = [(arm, gain) for arm, gain in pulls if gain is not None]
    start = max(_LEAST_PRIOR, _OPTIMISM * sum(gain for _, gain in done) / (len(done) or 1))

    def worth(name: str) -> float:
        gains = [gain for arm, gain in done if arm == name]
        return (start + sum(gains)) / (1 + len(gains))

    return rng.choices(list(priors), [prior * worth(name) for name, prior in priors.items()])[0]
