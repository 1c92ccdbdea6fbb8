"""The race check of a workload's candidates, against the seed's outputs."""

import os
import random
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from math import gcd

from engine.emulate.build import Program, build_workload
from engine.emulate.run import MOST_RANKS, Limits, Report, Trial, in_order, run, with_cause
from engine.emulate.seed import SeedRuns
from engine.emulate.toolkit import Toolkit
from engine.evaluate.checks import check_outputs_declared
from engine.evaluate.oracle import compare_with_float64
from engine.evaluate.referee import mismatch
from engine.evaluate.results import Finding, RejectedError
from engine.evaluate.worker import Case
from engine.workload.load import Workload

_STEPS = 3  # so that a buffer is reused, and a pair of them is too
# Most races show under any schedule. So small shapes share the eight, and the first shape, which
# is the largest, gets two. In each half the first rank and the last both get to lag.
_HALVES: list[tuple[int, ...]] = [(0, 1, 4, 7), (2, 3, 5, 6)]
_CANDIDATES_AT_ONCE = max(2, len(os.sched_getaffinity(0)) // 4)


@dataclass(frozen=True)
class Layout:
    ranks: int
    nodes: int = 1

    @property
    def per_node(self) -> int:
        return self.ranks // self.nodes

    def __str__(self) -> str:
        ranks, nodes = (
            f"{n} {word}{'s' * (n != 1)}"
            for n, word in ((self.ranks, "rank"), (self.nodes, "node"))
        )
        return f"{ranks} on {nodes}"

    def with_ranks(self, ranks: int) -> "Layout":
        """One node stays one. Several shrink until they divide the ranks, as NCCL's teams do."""
        return Layout(ranks, 1 if self.nodes == 1 else ranks // gcd(self.per_node, ranks))


class RaceCheck:
    """Candidates are checked in the background, in the order in which they were prepared."""

    def __init__(
        self, toolkit: Toolkit, workload: Workload, layout: Layout, seed: int, limits: Limits
    ) -> None:
        self._toolkit, self._workload, self._limits = toolkit, workload, limits
        self._cases = _cases(workload, layout, seed)
        firsts = [case[0] for case in self._cases]
        self._seed = SeedRuns(partial(self._build, workload.seed), firsts, limits)
        self._pool = ThreadPoolExecutor(_CANDIDATES_AT_ONCE)
        self._started: dict[str, Future[Program]] = {}

    def close(self) -> None:
        self._toolkit.close()
        self._pool.shutdown(cancel_futures=True)

    def prepare(self, source: str) -> Future[Program]:
        """The future raises RejectedError with the findings."""
        if source not in self._started:
            self._started[source] = self._pool.submit(self._check, source)
        return self._started[source]

    def check(self, source: str) -> Program:
        return self.prepare(source).result()

    def _check(self, source: str) -> Program:
        is_seed = source == self._workload.seed
        program = self._seed.program() if is_seed else self._build(source)
        runner = self._seed.report if is_seed else partial(run, program, limits=self._limits)
        trials = [(case[0], trial) for case in self._cases for trial in case]
        with closing(in_order(runner, [trial for _, trial in trials])) as reports:
            for (first, trial), report in zip(trials, reports, strict=True):
                if report.findings:
                    raise_findings(with_cause(report, reports), trial)
                self._compare(report, self._seed.expected(first), trial)
        return program

    def _build(self, source: str) -> Program:
        return build_workload(self._toolkit, self._workload, source)

    def check_reference(self) -> None:
        """Call it once the seed has passed."""
        for trial, *_ in self._cases:
            report = self._seed.expected(trial)
            outputs = report.outputs[0]
            check_outputs_declared(self._workload, {name for rank in outputs for name in rank})
            if self._workload.spec.reference:
                compare_with_float64(self._workload, _case(trial), report.inputs, outputs)

    def _compare(self, actual: Report, expected: Report, trial: Trial) -> None:
        for got, wanted in zip(actual.outputs, expected.outputs, strict=False):
            if problem := mismatch(got, wanted, self._workload.spec.tolerances()):
                message = f"{problem} (emulated: {_case(trial)})"
                raise RejectedError(Finding("mismatch", message), actual.output)


def raise_findings(report: Report, trial: Trial) -> None:
    if report.findings:
        log = f"emulated: {_case(trial)}, schedule {trial.schedule}\n{report.output}"
        raise RejectedError(report.findings[0], log, report.findings[1:])


def _case(trial: Trial) -> Case:
    return Case(dict(trial.shape), trial.ranks)


def _cases(workload: Workload, layout: Layout, seed: int) -> list[list[Trial]]:
    """Each is one shape, layout and key under several schedules. The cheapest come first."""
    rng = random.Random(seed)
    if layout.ranks > MOST_RANKS:
        layout = layout.with_ranks(MOST_RANKS)
    largest, *smaller = workload.spec.draw_emulated_checks(rng)
    other = layout.with_ranks(workload.spec.check_ranks or (3 if layout.ranks != 3 else 2))
    layouts = [layout, other] if layout.ranks != other.ranks <= MOST_RANKS else [layout]
    plans = [
        (shape, own, schedules)
        for turn, own in enumerate(layouts)
        for shape, schedules in zip(smaller or [largest], cycle(_HALVES[turn:] + _HALVES[:turn]))
    ]
    if smaller:
        plans.append((largest, layout, _HALVES[0][:2]))
    cases = []
    for shape, own, schedules in plans:
        first = Trial(own.ranks, own.per_node, seed=seed % 2**32, steps=_STEPS, shape=shape)
        key = rng.getrandbits(64)
        cases.append([replace(first, key=key, schedule=each) for each in schedules])
    return cases
