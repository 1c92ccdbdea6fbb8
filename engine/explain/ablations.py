"""The programs that a candidate is compared with, each lacking one of its choices."""

from collections.abc import Iterator
from typing import NamedTuple

from engine.explain.undoing import differences, nearest, undoings, writable
from engine.propose.knobs import find_knobs, retune
from engine.propose.lowering import lower
from engine.space.directive import Backend, Directive
from engine.space.legality import Lacking
from engine.workload.stages import Schedule


class Ablation(NamedTuple):
    choice: str
    value: str
    undone: str  # the value in its place
    source: str | None  # None if it cannot be undone, and the note says why
    note: str = ""


class Ablations:
    """All start from `base`: the candidate, or if the rules did not write it, their nearest."""

    def __init__(
        self, seed: str, schedule: Schedule, source: str, stated: Directive, lacking: Lacking
    ) -> None:
        self._seed, self._schedule, self._lacking = seed, schedule, lacking
        self._source, self._stated = source, stated
        self._directive = nearest(stated, writable(stated, lacking, schedule))
        self._defaults = find_knobs(lower(seed, schedule, self._directive))
        # Only these carry over, since another directive has defaults of its own.
        self._tuned = {
            name: knob.value
            for name, knob in find_knobs(source).items()
            if name in self._defaults and knob.value != self._defaults[name].value
        }
        self.base = self._lowered(source, self._directive)
        self.on_seed_kernels = self._lowered(seed, self._directive)

    def of_the_schedule(self) -> Ablation | None:
        if self.base == self._source:
            return None
        others = differences(self._stated, self._directive)
        code = f"the nearest that they can write ({others})" if others else "the same directive"
        note = (
            f"it is not what these rules write, so the other rows start from their code for {code}"
        )
        return Ablation("schedule", "its own", "the rules'", self.base, note)

    def of_the_base(self, zero: Backend) -> Iterator[Ablation]:
        for each in undoings(self._directive, zero, self._lacking, self._schedule):
            source = self._lowered(self._source, each.directive) if each.directive else None
            value = getattr(self._directive, each.dimension)
            yield Ablation(each.dimension, str(value), str(each.cautious), source, each.note)
        for name, value in self._tuned.items():
            default = self._defaults[name].value
            yield Ablation(name, str(value), str(default), retune(self.base, {name: default}))
        if self.base != self.on_seed_kernels:
            yield Ablation("kernels", "its own", "the seed's", self.on_seed_kernels)

    def _lowered(self, kernels: str, directive: Directive) -> str:
        return retune(lower(kernels, self._schedule, directive), self._tuned)
