"""Build, check for races, verify, measure: each stage runs only if the one before it passed."""

import tempfile
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from engine.clock.lanes import Lanes
from engine.config import MeasureSettings
from engine.emulate.race import RaceCheck
from engine.errors import MachineError
from engine.evaluate.build import Builder
from engine.evaluate.checks import SeedError, check_backends, check_outputs_declared, unseen_cases
from engine.evaluate.gpus import loads_of
from engine.evaluate.harness import Harness
from engine.evaluate.occupancy import Occupancy
from engine.evaluate.oracle import check_against_float64
from engine.evaluate.pool import WorkerPool
from engine.evaluate.profiling import median_recording
from engine.evaluate.recording import measured_lanes
from engine.evaluate.referee import Entrant, Referee, blaming_the_machine
from engine.evaluate.results import (
    Comparison,
    Finding,
    Limit,
    Measurement,
    MeasurementKey,
    Outcome,
    RejectedError,
)
from engine.evaluate.statistics import measurement, summarise
from engine.evaluate.stopwatch import Stopwatch
from engine.evaluate.target import Target
from engine.evaluate.worker import Case, Worker
from engine.ranks.hosts import Hosts
from engine.space.directive import Backend
from engine.space.readback import backends_lacked
from engine.workload.load import Workload

_SPARE_WORKERS = 1
# Programs are never unloaded, and NCCL keeps a little of each.
_PROGRAMS_PER_WORKER = 8
_STEADY = 1.25  # the most by which the ends of a limit's interval may differ


class Cascade:
    """Call `adopt_seed` first. Methods that run anything hold the GPU until they return."""

    def __init__(
        self,
        workload: Workload,
        target: Target,
        builder: Builder,
        settings: MeasureSettings,
        races: RaceCheck | None = None,
        hosts: Hosts | None = None,
    ) -> None:
        """With `hosts`, each rank is a process on one of them. Otherwise they are threads."""
        self._hosts = hosts
        self._races, self.stopwatch = races, Stopwatch()
        self._seed_is_unchecked = False
        self.workload, self.target = workload, target
        self.key = MeasurementKey(
            target.hardware,
            str(builder.toolchain),
            target.name,
            target.link,
            target.ranks,
            workload.spec.shape,
            target.timing,
        )
        self.case = Case(workload.spec.shape, target.ranks, depth=2)
        self.limit: Limit | None = None
        self._builder, self._settings = builder, settings
        self._checks = unseen_cases(workload, target)
        self._folder = tempfile.TemporaryDirectory(prefix="cuco-")
        self._harness = builder.harness()
        self._plugin = builder.plugin() if target.shared and not hosts else None
        cards = [gpu.uuid for gpu in target.gpus]
        hold, look = (hosts.holding, hosts.loads) if hosts else (None, partial(loads_of, cards))
        occupancy = Occupancy(look, settings)
        self.pool = WorkerPool(self._start_worker, cards, _SPARE_WORKERS, hold, occupancy)
        self._baseline: Worker | None = None
        self._reusable: Worker | None = None

    def close(self) -> None:
        self.pool.close()
        if self._hosts:
            self._hosts.close()
        self._builder.close()
        if self._races:
            self._races.close()
        self._folder.cleanup()

    def prepare(self, source: str, is_probe: bool = False) -> None:
        """Starts the build and the race check, so that they are done when the GPU is free."""
        self._builder.candidate(self.workload, source)
        if self._races and not is_probe:
            self._races.prepare(source)

    def adopt_seed(self) -> Outcome:
        """Makes the seed the reference and, where it is ranked, the baseline."""
        seed = self.workload.seed
        try:
            with self.stopwatch.work("seed"):
                self.prepare(seed)
                self._built(seed)
                with self.pool.turn():  # the race check goes on meanwhile
                    self.warm(2)
                flags = self._check_for_races(seed)
                with self.pool.turn():
                    self.adopt_reference()
                    self._check_seed()
                    return Outcome(None, flags, self.time_seed())
        except RejectedError as error:
            raise SeedError(self.workload, error, self.target.shared) from None

    def adopt_reference(self) -> None:
        """Call it during a turn. It checks nothing, so alone it suits a seed that has passed."""
        self._reference = self.load(self.workload.seed)
        self.referee = Referee(self._reference, self.workload.spec.tolerances(), self.stopwatch)

    def time_seed(self) -> list[Measurement]:
        """Call it during a turn. On the slow link its host calls would take a short cut."""
        if backends_lacked(self.workload.seed, self.target.lacking):
            return []
        return [self._adopt_baseline(self._reference)]

    def warm(self, workers: int) -> None:
        """Call it during a turn. Starts that many side by side, for the loads that follow."""
        with self.stopwatch.stage("build"):
            for own in filter(None, (self._harness, self._plugin)):
                own.result()
        with self.stopwatch.stage("worker"):
            self.pool.warm(workers)

    def verify(self, source: str) -> Outcome:
        """It is not timed, so it may use host calls on any link."""
        try:
            with self.stopwatch.work("candidate"):
                flags = self._check_for_races(source)
                with self.pool.turn(), self.loaded(source) as worker:
                    self._verify(worker, self._checks)
                    self.referee.check_once(worker, self.case)
            return Outcome(flags=flags)
        except RejectedError as error:
            return error.outcome()

    def evaluate(self, source: str, to_beat: float | None = None, trusted: bool = False) -> Outcome:
        """The first program to pass becomes the baseline, if the seed is not. One that scores
        above `to_beat` is measured again, and the second measurement stands."""
        with self.stopwatch.work("candidate"):
            return self._evaluate(source, to_beat, trusted)

    def _evaluate(self, source: str, to_beat: float | None, trusted: bool) -> Outcome:
        outcome = Outcome()
        try:
            check_backends(source, self.target)
            outcome.flags = self._check_for_races(source)
        except RejectedError as error:
            return error.outcome()
        try:
            with self.pool.turn(), self.loaded(source, trusted) as worker:
                self._verify(worker, self._checks)
                self._measure(worker, outcome, to_beat)
                outcome.log = worker.process.log()
        except RejectedError as error:
            outcome.failure, outcome.log = error.finding, error.log
            if error.finding.kind in ("crash", "hang"):
                with self.pool.turn():
                    self.referee.check_card(self.case)
        return outcome

    def measure_limit(self, compute: str, exchanges: Mapping[Backend, str]) -> Limit:
        """Transports are tried until one beats the compute, since none can then lower the limit."""
        with self.stopwatch.work("limit"):
            alone = self._time_probe(compute)
            times = {}
            for backend, source in exchanges.items():
                times[backend] = self._time_probe(source)
                if median(times[backend]) <= median(alone):
                    break
                for other in exchanges.values():  # all may be needed now, so build them at once
                    self.prepare(other, is_probe=True)
        fastest = min(times, key=lambda backend: median(times[backend]))
        self.limit = Limit(summarise(alone), summarise(times[fastest]), fastest)
        return self.limit

    def profile(self, source: str, trusted: bool = False) -> Lanes:
        """It needs no seed, and judges nothing. Raises RejectedError if the program fails."""
        self._builder.candidate(self.workload, source).result()
        with self.pool.turn(), self.loaded(source, trusted) as worker:
            worker.run(self.case, [0])  # its set-up need not have the GPU alone
            with self.pool.quiet():
                recorded = median_recording(worker, self.case)
        return measured_lanes(*recorded, self.key.hardware, source, self.workload.seed)

    def compare(
        self, source: str, others: Sequence[str], trusted: bool = False
    ) -> Generator[Comparison | Finding, None, None]:
        """Verifies each of the others, and times it in turn with `source`, which has passed."""
        for other in others:
            self.prepare(other)
        self._builder.candidate(self.workload, source).result()
        with self.pool.turn():
            own = self.load(source)
            self.referee.check_once(own, self.case)
        try:
            yield from (self._compare(own, other, trusted) for other in others)
        finally:
            self.pool.retire(own)

    def _compare(self, own: Worker, other: str, trusted: bool) -> Comparison | Finding:
        try:
            check_backends(other, self.target)
            flags = self._check_for_races(other)
            with self.pool.turn(), self.loaded(other, trusted) as worker:
                self._verify(worker, self._checks)
                self.referee.check_once(worker, self.case)
                # Both are on trial, so that they take turns at going first.
                entrants = [Entrant(each, on_trial=True) for each in (own, worker)]
                with self.pool.quiet():
                    times = self.referee.race(entrants, self.case, 2 * self._settings.rounds + 1)
            return Comparison(times[0], times[1], is_unchecked=bool(flags))
        except RejectedError as error:
            with self.pool.turn():
                self.referee.check_once(own, self.case)  # raises if the fault is not the other's
            return error.finding

    def load(self, source: str, trusted: bool = False) -> Worker:
        """Call it during a turn. The worker lives until it is retired or the cascade closes."""
        library = self._built(source)
        if trusted and self._reusable:
            worker, self._reusable = self._reusable, None
        else:
            with self.stopwatch.stage("worker"):
                worker = self.pool.take()
        try:
            with self.stopwatch.stage("load"):
                worker.load(library)
        except RejectedError:
            self.pool.retire(worker)
            raise
        return worker

    @contextmanager
    def loaded(self, source: str, trusted: bool = False) -> Iterator[Worker]:
        """Starting a worker costs more than judging a program. So programs that are trusted not
        to tamper with their process, as the rules' are, share one for as long as they pass."""
        worker = self.load(source, trusted)
        try:
            yield worker
            if trusted and worker is not self._baseline and worker.programs < _PROGRAMS_PER_WORKER:
                with self.stopwatch.stage("load"):
                    worker.release(self.case)
                self._reusable = worker
        except RejectedError as error:
            error.log = error.log or worker.process.log()
            raise
        finally:
            if worker not in (self._baseline, self._reusable):
                self.pool.retire(worker)

    def _built(self, source: str) -> Path:
        with self.stopwatch.stage("build"):
            return self._builder.candidate(self.workload, source).result()

    def _check_for_races(self, source: str) -> list[Finding]:
        """Raises what it finds. If the emulator cannot tell, returns a flag that says why."""
        self.prepare(source)
        self._built(source)
        is_seed = source == self.workload.seed
        try:
            if self._races:
                with self.stopwatch.stage("race check"):
                    self._races.check(source)
        except MachineError as error:
            return [Finding("unchecked", f"no race check: {error}")]
        except RejectedError as error:
            # nvcc has built it. And if the seed meets a limit, the shapes are too large.
            excuses = ["unsupported", "build"]
            excuses += ["hang", "memory"] if is_seed or self._seed_is_unchecked else []
            if error.finding.kind not in excuses:
                raise
            self._seed_is_unchecked |= is_seed
            return [Finding("unchecked", f"no race check: {error}", error.finding.line)]
        return []

    def _check_seed(self) -> None:
        with self.stopwatch.stage("reference"):
            self._try_reference()
        # A seed that disagrees with a second copy of itself cannot judge others.
        with self.loaded(self.workload.seed, trusted=True) as twin:
            self._verify(twin, self._checks)
            self.referee.check_once(twin, self.case)

    def _try_reference(self) -> None:
        """Its first run of each case is here, where a failure is still the seed's own."""
        for case in (*self._checks, self.case):
            outputs = self._reference.run(case, [0]).outputs[0]
            check_outputs_declared(self.workload, {name for rank in outputs for name in rank})
        if self.workload.spec.reference:
            for case in self._checks:
                check_against_float64(self.workload, self._reference, case)

    def _verify(self, worker: Worker, cases: list[Case]) -> None:
        for case in cases:
            with self.stopwatch.stage("verify"):
                self.referee.verify(worker, case)
                worker.release(case)

    def _measure(self, worker: Worker, outcome: Outcome, to_beat: float | None) -> None:
        with self.stopwatch.stage("set-up"):  # which need not have the GPU alone
            self.referee.check_once(worker, self.case)
        if self._baseline is None:
            outcome.measurements.append(self._adopt_baseline(worker))
            return
        first = self._race_baseline(worker, self._settings.rounds)
        outcome.measurements.append(first)
        too_fast = self.limit is not None and first.time.ms < self.limit.timing.low
        if too_fast:
            self._verify_afresh(worker)
        if too_fast or (to_beat is not None and first.score > to_beat):
            outcome.measurements.append(self._race_baseline(worker, 2 * self._settings.rounds + 1))
        ms = outcome.measurements[-1].time.ms
        if self.limit and too_fast and ms < self.limit.timing.low:
            message = (
                f"{ms:.3f} ms is under the limit of {self.limit.timing.ms:.3f} ms. It held on new "
                "shapes and a second measurement; only faster kernels or fusion can explain it"
            )
            outcome.flags.append(Finding("under-limit", message))

    def _verify_afresh(self, worker: Worker) -> None:
        cases = unseen_cases(self.workload, self.target)
        try:
            self._verify(worker, cases)
        except RejectedError:  # after any other error, the reference may be gone
            self._release_reference(cases)
            raise
        self._release_reference(cases)

    def _release_reference(self, cases: list[Case]) -> None:
        with blaming_the_machine():
            for case in cases:
                self._reference.release(case)

    def _adopt_baseline(self, worker: Worker) -> Measurement:
        entrants = [Entrant(worker, on_trial=worker is not self._reference)]
        with self.pool.quiet():
            (times,) = self.referee.race(entrants, self.case, 2 * self._settings.rounds + 1)
        self._baseline = worker
        return measurement(times, times)

    def _race_baseline(self, worker: Worker, rounds: int) -> Measurement:
        assert self._baseline is not None
        entrants = [Entrant(worker, on_trial=True), Entrant(self._baseline)]
        with self.pool.quiet():
            return measurement(*self.referee.race(entrants, self.case, rounds))

    def _time_probe(self, source: str) -> list[float]:
        """A session has one limit, so a shared card's hang or a busy moment gets a second try."""
        try:
            times = self._run_probe(source)
        except RejectedError as error:
            if error.finding.kind != "hang":
                raise
            return self._run_probe(source)
        timing = summarise(times)
        return self._run_probe(source) if timing.high > _STEADY * timing.low else times

    def _run_probe(self, source: str) -> list[float]:
        self._built(source)  # before the card is held
        with self.pool.turn(), self.loaded(source, trusted=True) as worker:
            with self.stopwatch.stage("set-up"):
                for _ in range(2):  # a failure here is the description's, not the card's
                    worker.run(self.case, [0])
            with self.pool.quiet():
                entrants = [Entrant(worker, primed=True)]
                return self.referee.race(entrants, self.case, 2 * self._settings.rounds + 1)[0]

    def _start_worker(self) -> Worker:
        plugin = self._plugin.result() if self._plugin else None
        env = self.target.environment(plugin) | self._builder.toolchain.environment()
        env = self.workload.environment(env)
        if self.workload.spec.uses_cublas:
            env["CUCO_CUBLAS_LT"] = self._builder.toolchain.cublas.companions[0]
        ranks = sorted({case.ranks for case in (self.case, *self._checks)})
        harness, timeout = self._harness.result(), self._settings.timeout
        if self._hosts:
            return Worker(self._hosts.start(harness, ranks, env, _PROGRAMS_PER_WORKER), timeout)
        arguments = ["shared" if self.target.shared else "separate", *map(str, ranks)]
        folder = Path(self._folder.name)
        return Worker(Harness([harness], arguments, env, folder, _PROGRAMS_PER_WORKER), timeout)
