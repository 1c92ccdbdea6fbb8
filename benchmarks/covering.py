"""A few directives that stand for many."""

from collections.abc import Sequence
from itertools import combinations
from random import Random

from engine.space.directive import NAMED_VALUES, Directive


def covering(space: Sequence[Directive], together: int, seed: int = 0) -> list[Directive]:
    """For each backend, every `together` values that go together appear in one of them."""

    def traits(directive: Directive) -> set[object]:
        values = [(name, getattr(directive, name)) for name in NAMED_VALUES if name != "backend"]
        return {(directive.backend, each) for each in combinations(values, together)}

    left = {each: traits(each) for each in Random(seed).sample(space, len(space))}
    unseen, chosen = set().union(*left.values()), []
    while unseen:
        chosen.append(max(left, key=lambda each: len(left[each] & unseen)))
        unseen -= left.pop(chosen[-1])
    return chosen
