"""Puts a session's candidates through one open cascade, and records what comes of them."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Protocol, TypeVar, cast

from engine.agent.founding import by_rule
from engine.errors import CucoError, MachineError
from engine.evaluate.checks import SeedError
from engine.evaluate.results import BLIND, Finding, Limit, MeasurementKey, Outcome, RejectedError
from engine.fastpath.convert.rewrite import Conversion
from engine.loop.shop import Shop
from engine.machine.provisional import is_provisional
from engine.machine.target import Target
from engine.propose.coverage import check_space
from engine.propose.lowering import limit_probes
from engine.space.directive import Backend
from engine.store import standings
from engine.store.records import SEED_ID, Candidate, Operator, Origin, Status

if TYPE_CHECKING:
    from engine.evaluate.cascade import Cascade

T = TypeVar("T")

_LEADERS_MEASURED_AGAIN = 3  # of each island


class Evaluator(Protocol):
    """What a session needs of a cascade."""

    key: MeasurementKey
    target: Target
    limit: Limit | None

    def prepare(self, source: str, is_probe: bool = False) -> None: ...
    def adopt_seed(self) -> Outcome: ...
    def verify(self, source: str) -> Outcome: ...
    def evaluate(self, source: str, to_beat: float | None, trusted: bool) -> Outcome: ...
    def measure_limit(self, compute: str, exchanges: Mapping[Backend, str]) -> Limit: ...
    def close(self) -> None: ...


class Observer:
    """Hears what is happening, for a run in the foreground. All of it is in the store too."""

    def doing(self, activity: str) -> None: ...
    def finished(self, candidate: Candidate, is_champion: bool) -> None: ...
    def waiting(self, reason: str) -> None: ...


class Post(Protocol):
    """Where a bench works. Both methods raise Interruption if its work is to end."""

    def catch_up(self) -> None: ...
    def do(self, activity: str, work: Callable[[], T], cancels: int | None = None) -> T:
        """`work` must leave the store alone. A veto of candidate `cancels` cuts it short."""


class Bench:
    def __init__(self, shop: Shop, evaluator: Evaluator, post: Post) -> None:
        self._shop, self._evaluator, self._post = shop, evaluator, post
        self._store, self._workload, self._observer = shop.store, shop.workload, shop.observer
        self._planner, self._history, self._do = shop.planner, shop.history, post.do
        self._has_baseline = False

    def close(self) -> None:
        self._shop.forget(self)

    def set_up(self) -> None:
        """Gives the cascade its reference and baseline. Known results are not replaced."""
        evaluator = self._evaluator
        self._adopt_key()
        self._post.catch_up()
        evaluator.limit = self._store.progress().limit
        evaluator.prepare(self._workload.seed)
        self._prepare()
        if self._needs_limit():
            compute, exchanges = self._probes
            for source in (compute, next(iter(exchanges.values()))):
                evaluator.prepare(source, is_probe=True)
        self._shop.start_clock()
        self._has_baseline = bool(self._adopt_seed().measurements)
        if not self._has_baseline:
            self._find_baseline()

    def work(self) -> bool:
        """Does the next thing. False if there is none for now."""
        self._post.catch_up()
        self._prepare()
        if not self._has_baseline and (first := self._first_to_pass()):
            self._restore_baseline(first)
            return True
        if self._must_wait():
            return False
        if self._calibrate():
            return True
        if candidate := self._shop.claim(self):
            self._evaluate(candidate)
        return candidate is not None

    def _must_wait(self) -> bool:
        """For another bench's limit, or for the one program that is to be everyone's baseline."""
        return self._shop.is_calibrating or (
            not self._has_baseline
            and any(each.stage is Status.RUNNING for each in self._store.candidates())
        )

    def _prepare(self) -> None:
        for source in self._shop.allot(self):
            self._evaluator.prepare(source)

    def _calibrate(self) -> bool:
        """Takes one of the measurements that come before the search. False if none is due."""
        if any(map(standings.is_baseline, self._store.queue())):
            return False
        clock, self._shop.is_calibrating = self._shop.start_clock(), True
        try:
            if clock and clock.is_done:  # first, so that builds can start during the others
                clock.record()
            elif stale := next(iter(self._store.those(standings.is_stale)), None):
                self._keep(stale, self._judge(stale, f"measuring #{stale.id} again", stale.id))
            elif self._needs_limit():
                self._measure_limit()
            elif clock:
                self._do("modelling options on the virtual clock", clock.wait)
                clock.record()
            else:
                return False
            return True
        finally:
            self._shop.is_calibrating = False

    def _evaluate(self, candidate: Candidate) -> None:
        outcome = self._judge(candidate, f"evaluating #{candidate.id}", candidate.id)
        if self._needs_timeline(outcome):
            self._measure_timeline(candidate.id)
        self._record(candidate.id, outcome)

    def _needs_limit(self) -> bool:
        if self._workload.spec.schedule is None or self._shop.has_tried_limit:
            return False
        return self._store.progress().limit is None and self._store.controls().candidates > 1

    def _adopt_key(self) -> None:
        store, key = self._store, self._evaluator.key
        with store.transaction():
            before, candidates = store.progress().key, store.candidates()
            store.set_key(key, self._evaluator.target.lacking)
            if is_provisional(before):
                self._check_pins()
            if key == before or is_provisional(before):
                return
            founded = store.setup.config.search.islands
            fit = standings.fit_islands(candidates, store.controls().islands, founded)
            leaders = [each for board in fit for each in board[:_LEADERS_MEASURED_AGAIN]]
            overdue = [each for each in candidates if each.is_stale]  # from an earlier move
            for each in (*filter(standings.is_baseline, candidates), *leaders, *overdue):
                is_stale = each.admitted and not store.candidate(each.id).measurement
                store.change(each.id, is_stale=is_stale)
        self._warn(
            f"this is {key.hardware} with {key.toolchain}, and not {before.hardware} with "
            f"{before.toolchain}. Only what is measured here is ranked, the leaders first"
        )

    def _check_pins(self) -> None:
        """They were taken on trust while the hardware was unknown."""
        store, schedule = self._store, self._workload.spec.schedule
        has_model = bool(store.model_settings().models)
        check_space(store.progress().lacking, store.controls().rules, 0, has_model, schedule)

    def _adopt_seed(self) -> Outcome:
        """Every bench does it, and the first to be done records it."""
        if not self._store.candidate(SEED_ID).admitted:
            self._store.change(SEED_ID, status=Status.RUNNING)
        try:
            outcome = self._do("building and checking the seed", self._evaluator.adopt_seed)
        except SeedError as error:
            if not self._store.candidate(SEED_ID).admitted:
                self._record(SEED_ID, error.outcome)
            raise
        for flag in (each for each in outcome.flags if each.kind == BLIND):
            self._store.journal.warn_once(flag.message)
        if (seed := self._store.candidate(SEED_ID)).admitted:
            self._keep(seed, outcome)
        else:
            self._record(SEED_ID, outcome)
        return outcome

    def _find_baseline(self) -> None:
        """Where the seed is not timed, the first program to pass becomes the baseline. That is
        generation 0, unless a person's ran while there was none."""
        zero = standings.baseline(self._store.baselines(), Origin.FAST_PATH)
        first = self._first_to_pass()
        if zero and not zero.operator and not zero.admitted and first in (None, zero):
            if not self._must_wait():
                self._adopt_generation_zero(zero)
        elif first:
            self._restore_baseline(first)

    def _first_to_pass(self) -> Candidate | None:
        timed = (c for c in self._store.candidates()[1:] if c.operator is not Operator.SET_UP)
        passed = [each for each in timed if each.stage in (Status.VERIFIED, Status.UNCHECKED)]
        return min(passed, key=lambda each: each.finished or 0, default=None)

    def _restore_baseline(self, first: Candidate) -> None:
        outcome = self._judge(first, "restoring the baseline")
        if outcome.failure:
            cause = f"#{first.id}, the baseline, no longer passes: {outcome.failure.message}"
            raise MachineError(cause, "Run `cuco doctor`, then `cuco resume`.", outcome.log)
        self._keep(first, outcome)

    def _adopt_generation_zero(self, zero: Candidate) -> None:
        self._store.change(zero.id, status=Status.RUNNING)
        self._evaluate(zero)
        if not self._store.candidate(zero.id).admitted:
            raise CucoError(
                "generation 0 failed, and on this link there is no other baseline",
                f"`cuco show {zero.id}` says why. Check [schedule] against the seed.",
            )

    @cached_property
    def _probes(self) -> tuple[str, dict[Backend, str]]:
        schedule = self._workload.spec.schedule
        assert schedule is not None
        return limit_probes(self._workload.seed, schedule, self._evaluator.target.lacking)

    def _measure_limit(self) -> None:
        work = partial(self._evaluator.measure_limit, *self._probes)
        try:
            self._store.set_limit(self._do("measuring the limit", work))
        except RejectedError as error:
            self._shop.has_tried_limit, self._planner.awaits_limit = True, False
            self._warn(f"the limit could not be measured: {error}")

    def _needs_timeline(self, outcome: Outcome) -> bool:
        """A new champion's, before it is announced and a model is asked how to improve it."""
        is_on_a_gpu = self._evaluator.key.timing.startswith("measured")
        if not (is_on_a_gpu and outcome.score and self._store.model_settings().models):
            return False
        champion = self._store.champion()
        return champion is None or outcome.score > (champion.score or 0)

    def _measure_timeline(self, number: int) -> None:
        work = partial(cast("Cascade", self._evaluator).profile, self._store.source(number))
        try:
            lanes = self._do(f"recording the timeline of #{number}", work, number)
            self._store.studies.set_timeline(number, lanes)
        except RejectedError as error:
            self._warn(f"the timeline of #{number} could not be measured: {error}")

    def _judge(self, candidate: Candidate, activity: str, cancels: int | None = None) -> Outcome:
        champion, source = self._store.champion(), self._store.source(candidate.id)
        by_rules = candidate.origin in (Origin.FAST_PATH, Origin.RULES) and candidate.family == ""
        by_rules &= not candidate.model
        work = partial(self._evaluator.evaluate, source, champion and champion.score, by_rules)
        if candidate.operator is Operator.SET_UP:
            work = partial(self._evaluator.verify, source)
        elif candidate.operator is Operator.CONVERT and not candidate.finished:
            work = partial(self._after_set_up, candidate, source, work)
        self._evaluator.limit = self._store.progress().limit  # another bench may have measured it
        outcome = self._do(activity, work, cancels)
        self._has_baseline |= not outcome.failure and candidate.operator is not Operator.SET_UP
        return outcome

    def _after_set_up(
        self, converted: Candidate, source: str, work: Callable[[], Outcome]
    ) -> Outcome:
        """The rules' first stage is no candidate, but it is verified before their second."""
        assert converted.directive is not None
        conversion = by_rule(self._workload.seed, converted.directive.backend)
        if isinstance(conversion, Conversion) and conversion.source == source:
            outcome = self._evaluator.verify(conversion.set_up)
            if failure := outcome.failure:
                message = f"in the first stage, the set-up alone: {failure.message}"
                return Outcome(Finding(failure.kind, message), log=outcome.log)
        return work()

    def _keep(self, candidate: Candidate, outcome: Outcome) -> None:
        """Another run of one that has passed counts only if it lacks a time on this hardware."""
        if not self._store.candidate(candidate.id).is_stale:
            return
        self._store.add_measurements(candidate.id, outcome)
        if outcome.failure:
            self._warn(f"#{candidate.id} fails here, so is not ranked: {outcome.failure.message}")
        self._history.update()

    def _record(self, number: int, outcome: Outcome) -> None:
        store = self._store
        with store.transaction():
            store.finish(number, outcome)
            champion = store.champion()
            is_champion = champion is not None and champion.id == number
            kind = "champion" if is_champion else "failure" if outcome.failure else "result"
            store.journal.report(kind, _result(store.candidate(number), is_champion), number)
            self._planner.migrate()
        self._history.update()
        self._observer.finished(store.candidate(number), is_champion)

    def _warn(self, message: str) -> None:
        self._store.journal.report("warning", message)


def _result(candidate: Candidate, is_champion: bool) -> str:
    text = f"#{candidate.id} {'is the new champion' if is_champion else candidate.stage}"
    if candidate.stage is Status.FAILED:
        return f"{text}: {candidate.findings[0].kind}: {candidate.findings[0].message}"
    measured = candidate.measurement
    return f"{text}: {measured}" if measured else text
