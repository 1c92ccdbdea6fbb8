"""Build, check for races, verify, measure: each stage runs only if the one before it passed."""

from collections.abc import Generator, Mapping, Sequence
from functools import partial

from engine.clock.lanes import Lanes
from engine.config import MeasureSettings
from engine.emulate.race import RaceCheck
from engine.errors import MachineError
from engine.evaluate.build import Builder
from engine.evaluate.checks import SeedError, check_backends, check_outputs_declared, unseen_cases
from engine.evaluate.loader import Loader
from engine.evaluate.oracle import check_against_float64
from engine.evaluate.probes import Probes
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
from engine.evaluate.statistics import measurement
from engine.evaluate.worker import Case, Worker
from engine.machine.target import Target
from engine.ranks.hosts import Hosts
from engine.space.directive import Backend
from engine.space.readback import backends_lacked
from engine.workload.load import Workload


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
        self.workload, self.target = workload, target
        self.key = _key(workload, target, builder)
        self.case = Case(workload.spec.shape, target.ranks, depth=2)
        self.limit: Limit | None = None
        self._builder, self._races, self._hosts = builder, races, hosts
        self._rounds, self._more_rounds = settings.rounds, 2 * settings.rounds + 1
        self._checks = unseen_cases(workload, target)
        self._seed_is_unchecked = False
        loader = Loader(workload, target, builder, settings, (self.case, *self._checks), hosts)
        self._loader, self.pool, self.stopwatch = loader, loader.pool, loader.stopwatch
        self.warm, self.load, self.loaded = loader.warm, loader.load, loader.loaded

    def close(self) -> None:
        self._loader.close()
        if self._hosts:
            self._hosts.close()
        self._builder.close()
        if self._races:
            self._races.close()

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
                self._loader.built(seed)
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
        probes = Probes(self._loader, self.referee, self.case, self._more_rounds)
        with self.stopwatch.work("limit"):
            self.limit = probes.limit(compute, exchanges, partial(self.prepare, is_probe=True))
        return self.limit

    def profile(self, source: str, trusted: bool = False) -> Lanes:
        """It needs no seed, and judges nothing. Raises RejectedError if the program fails."""
        self._loader.built(source)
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
        self._loader.built(source)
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
                    times = self.referee.race(entrants, self.case, self._more_rounds)
            return Comparison(times[0], times[1], is_unchecked=bool(flags))
        except RejectedError as error:
            with self.pool.turn():
                self.referee.check_once(own, self.case)  # raises if the fault is not the other's
            return error.finding

    def _check_for_races(self, source: str) -> list[Finding]:
        """Raises what it finds. If the emulator cannot tell, returns a flag that says why."""
        self.prepare(source)
        self._loader.built(source)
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
        if self._loader.baseline is None:
            outcome.measurements.append(self._adopt_baseline(worker))
            return
        first = self._race_baseline(worker, self._rounds)
        outcome.measurements.append(first)
        too_fast = self.limit is not None and first.time.ms < self.limit.timing.low
        if too_fast:
            self._verify_afresh(worker)
        if too_fast or (to_beat is not None and first.score > to_beat):
            outcome.measurements.append(self._race_baseline(worker, self._more_rounds))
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
            (times,) = self.referee.race(entrants, self.case, self._more_rounds)
        self._loader.baseline = worker
        return measurement(times, times)

    def _race_baseline(self, worker: Worker, rounds: int) -> Measurement:
        assert self._loader.baseline is not None
        entrants = [Entrant(worker, on_trial=True), Entrant(self._loader.baseline)]
        with self.pool.quiet():
            return measurement(*self.referee.race(entrants, self.case, rounds))


def _key(workload: Workload, target: Target, builder: Builder) -> MeasurementKey:
    tools, shape = str(builder.toolchain), workload.spec.shape
    return MeasurementKey(
        target.hardware, tools, target.name, target.link, target.ranks, shape, target.timing
    )
