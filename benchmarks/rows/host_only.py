"""Finds the best program that needs no device-side communication, without trying them all."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from engine.evaluate.choose import AnyCascade
from engine.propose.coverage import design_space
from engine.propose.knobs import knobs_of, retune
from engine.propose.lowering import lower
from engine.space.directive import Directive

_OPENING_CHUNKS = (None, 2, 4)


class Program(NamedTuple):
    source: str
    directive: Directive | None = None


class HostOnly:
    def __init__(self, cascade: AnyCascade) -> None:
        self._cascade, self._schedule = cascade, cascade.workload.spec.schedule
        space = design_space(cascade.target.lacking, {}, self._schedule)
        self._space = [each for each in space if not each.backend.on_device]
        self.scores: dict[Program, float | None] = {}  # over the seed; None if it failed

    def openings(self) -> list[Program]:
        """These are known before the search."""
        return [self._write(each, {}) for each in self._space if each.chunks in _OPENING_CHUNKS]

    def best(self, known: Mapping[Program, float | None], champion: Program) -> Program:
        """Each backend's leader is given the champion's knobs, and more and fewer chunks, until
        none of that improves on it."""
        self.scores |= known
        knobs = knobs_of(champion.source)
        alike = [each for each in self._space if _is_placed_alike(each, champion.directive)]
        self._try(self.openings() + [self._write(d, each) for d in alike for each in ({}, knobs)])
        while self._try(s for leader in self._leaders() for s in self._steps(leader, knobs)):
            pass
        return max(self.scores, key=lambda each: self.scores[each] or 0)

    def _try(self, programs: Iterable[Program]) -> bool:
        """Whether any was new."""
        fresh = [each for each in dict.fromkeys(programs) if each not in self.scores]
        for each in fresh:
            self._cascade.prepare(each.source)
        for each in fresh:
            self.scores[each] = self._cascade.evaluate(each.source, trusted=True).score
        return bool(fresh)

    def _leaders(self) -> list[Program]:
        passed = (each for each, score in self.scores.items() if score)
        rising = sorted(passed, key=self.scores.get)
        return list({p.directive.backend: p for p in rising if p.directive in self._space}.values())

    def _steps(self, leader: Program, knobs: Mapping[str, int]) -> list[Program]:
        directive, own = leader.directive, knobs_of(leader.source)
        steps = [self._write(directive, own | knobs)]
        if directive.chunks:
            ladder = [d for d in self._space if replace(d, chunks=directive.chunks) == directive]
            ladder.sort(key=lambda each: each.chunks)
            at = ladder.index(directive)
            steps += [self._write(each, own) for each in ladder[max(0, at - 1) : at + 2]]
        return steps

    def _write(self, directive: Directive, knobs: Mapping[str, int]) -> Program:
        source = lower(self._cascade.workload.seed, self._schedule, directive)
        return Program(retune(source, knobs), directive)


def _is_placed_alike(one: Directive, other: Directive | None) -> bool:
    return other is not None and (one.placement, one.chunks) == (other.placement, other.chunks)
