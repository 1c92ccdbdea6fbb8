"""A program on real cards: built with nvcc and MPI, and run in turn with the seed."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from engine.config import MeasureSettings
from engine.emulate.race import Layout
from engine.emulate.run import MOST_RANKS
from engine.errors import MachineError
from engine.evaluate.build import Builder
from engine.evaluate.pool import holding
from engine.evaluate.results import Finding, MeasurementKey, Outcome, RejectedError, Timing
from engine.evaluate.statistics import measurement
from engine.machine.gpus import loads_of
from engine.machine.occupancy import Occupancy
from engine.machine.placing import Placing
from engine.machine.toolchain import find_toolchain
from engine.standalone import printed
from engine.standalone.cards import architecture, choose_cards
from engine.standalone.emulation import Emulation
from engine.standalone.judged import SelfJudged
from engine.standalone.mpi import find_mpi
from engine.standalone.printed import Printed
from engine.standalone.ranks import NotStartedError, Ranks
from engine.workload.load import Workload

_FEWEST = 6  # runs whose range is a 95% interval for the median
_PATIENCE = 3  # times the seed's longest run, before the time-out starts


class GpuProgram(SelfJudged):
    def __init__(
        self,
        workload: Workload,
        placing: Placing,
        settings: MeasureSettings,
        cache: Callable[[], Path],
        seed: int,
    ) -> None:
        super().__init__(workload)
        self._settings, self._toolchain, self._mpi = settings, find_toolchain(), find_mpi()
        target, hardware = choose_cards(placing, self._toolchain.nccl)
        label = "self-reported (shared GPU)" if target.shared else "self-reported"
        self.target, self._cache = target, cache()
        self._cache.mkdir(parents=True, exist_ok=True)
        self.key = MeasurementKey(
            hardware, str(self._toolchain), target.name, None, target.ranks, {}, label
        )
        self._ranks = Ranks(placing, self._mpi, self._environment(), self._cache)
        layout = Layout(target.ranks, target.nodes)
        self._emulation = Emulation(workload, layout, seed, settings.timeout)
        self._builder: Builder | None = None
        self._seed_prints: list[Printed] = []
        self._seconds = settings.run_timeout
        self._cards = [gpu.uuid for gpu in target.gpus]
        self._occupancy = Occupancy(partial(loads_of, self._cards), settings)

    def close(self) -> None:
        self._emulation.close()
        if self._builder:
            self._builder.close()
        self._ranks.launcher.close()

    def prepare(self, source: str, is_probe: bool = False) -> None:
        if self._builder:
            self._builder.program(self.workload, source, self._mpi)
        self._emulation.prepare(source)

    def _environment(self) -> dict[str, str]:
        env = self.target.environment(None) | self._toolchain.environment()
        env["LD_LIBRARY_PATH"] += "".join(f":{each}" for each in self._mpi.folders("-L"))
        if not self.target.gpus:
            env.pop("CUDA_VISIBLE_DEVICES", None)
        if self.target.shared:
            env["CUCO_RANKS_ON_CARD"] = str(self.target.ranks)
        return self.workload.environment(env)

    def _built(self, workload: Workload, source: str) -> Path:
        if self._builder is None:
            self._ranks.launcher.acquire()
            arch = architecture(self.target, self._ranks)
            self._builder = Builder(self._toolchain, arch, self._cache)
        return self._builder.program(workload, source, self._mpi).result()

    def _screen(self, source: str) -> list[Finding]:
        self.prepare(source)
        self._built(self.workload, source)
        return self._emulation.check_if_able(source)

    def _run_seed(self) -> Outcome:
        seed, times, longest = self._built(self.workload, self.workload.seed), [], 0.0
        with self._turn():
            for _ in range(self._settings.runs):
                began = time.monotonic()
                ms, log = self._run_first(seed) if not self._seed_prints else self._run(seed)
                times.append(ms)
                longest = max(longest, time.monotonic() - began)
        self._seconds = min(self._seconds, _PATIENCE * longest + self._settings.timeout)
        return _outcome(times, times, log)

    def _run_first(self, seed: Path) -> tuple[float | None, str]:
        """It shows which ranks report."""
        try:
            prints, log = self._ranks.run([seed, *self.workload.spec.arguments], self._seconds)
        except NotStartedError as error:
            raise error.for_the_machine() from None
        if not any(each.passes for each in prints) and self._owes_verdict():
            raise printed.missing(printed.PASS_LINE, log)
        if not printed.slowest(prints) and self.is_strict:
            raise printed.missing(printed.TIME_LINE, log)
        self._seed_prints = prints
        return printed.slowest(prints), log

    def _run_once(self, source: str) -> Outcome:
        program = self._built(self.workload, source)
        with self._turn():
            return Outcome(log=self._run_candidate(program)[1])

    def _measure(self, source: str) -> Outcome:
        """The two take turns at going first, so that a drift favours neither."""
        program, own, baseline = self._built(self.workload, source), [], []
        with self._turn():
            for run in range(self._settings.runs):
                if run % 2:
                    baseline.append(self._run_baseline())
                ms, log = self._run_candidate(program, run)
                own.append(ms)
                if not run % 2:
                    baseline.append(self._run_baseline())
        return _outcome(own, baseline, log)

    def _run_broken(self, broken: Workload) -> None:
        if not self._emulation.excuse:
            output = self._emulation.trace(broken, broken.seed).output
            passes = printed.read_verdicts(output, "it", output)
            if passes < sum(bool(each.passes) for each in self._seed_prints[:MOST_RANKS]):
                raise printed.missing(printed.PASS_LINE, output)
            return
        program = self._built(broken, broken.seed)
        with self._turn():
            self._run(program)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        self._ranks.launcher.acquire()
        with holding(self._cards):
            self._occupancy.await_quiet()
            yield

    def _run(self, program: Path) -> tuple[float | None, str]:
        prints, log = self._ranks.run([program, *self.workload.spec.arguments], self._seconds)
        printed.hold_to_seed(prints, self._seed_prints, log)
        if printed.slowest(self._seed_prints) and not printed.slowest(prints):
            raise printed.missing(f"{printed.TIME_LINE} with a time above zero", log)
        return printed.slowest(prints), log

    def _run_candidate(self, program: Path, run: int = 0) -> tuple[float | None, str]:
        try:
            return self._run(program)
        except RejectedError as error:
            self._run_baseline()  # a sick card fails every program
            if not run:
                raise
            message = f"{error}, in run {run + 1}; it passed those before"
            raise RejectedError(Finding(error.finding.kind, message), error.log) from None

    def _run_baseline(self) -> float | None:
        try:
            return self._run(self._built(self.workload, self.workload.seed))[0]
        except RejectedError as error:
            raise MachineError(
                f"the seed, which had passed, now fails: {error}",
                "Check the card with `nvidia-smi`. If it is well, the seed fails now and then.",
                error.log,
            ) from None


def _outcome(own: list[float | None], baseline: list[float | None], log: str) -> Outcome:
    """A program that prints no time has passed, but is not measured."""
    if not (all(own) and all(baseline)):
        return Outcome(log=log)
    times = [list(filter(None, each)) for each in (own, baseline)]
    measured = measurement(*times)
    if len(own) < _FEWEST:
        measured = replace(measured, timing=Timing.exactly(measured.time.ms))
    return Outcome(measurements=[measured], log=log)
