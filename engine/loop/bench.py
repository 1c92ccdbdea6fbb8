"""Puts a session's candidates through one open cascade, and records what comes of them."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, cast

from engine.agent.founding import by_rule
from engine.errors import CucoError, MachineError
from engine.evaluate.checks import SeedError
from engine.evaluate.results import BLIND, Finding, Outcome, RejectedError
from engine.fastpath.convert.rewrite import Conversion
from engine.loop.hardware import adopt_key
from engine.loop.outcomes import record, record_again
from engine.loop.roles import Evaluator, Post
from engine.loop.shop import Shop
from engine.propose.lowering import limit_probes
from engine.space.directive import Backend
from engine.store import standings
from engine.store.records import SEED_ID, Candidate, Operator, Origin, Status

if TYPE_CHECKING:
    from engine.evaluate.cascade import Cascade


class Bench:
    def __init__(self, shop: Shop, evaluator: Evaluator, post: Post) -> None:
        self._shop, self._evaluator, self._post = shop, evaluator, post
        self._store, self._workload, self._do = shop.store, shop.workload, post.do
        self._has_baseline = False

    def close(self) -> None:
        self._shop.forget(self)

    def set_up(self) -> None:
        """Gives the cascade its reference and baseline. Known results are not replaced."""
        evaluator, schedule = self._evaluator, self._workload.spec.schedule
        adopt_key(self._store, evaluator.key, evaluator.target.lacking, schedule)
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
                outcome = self._judge(stale, f"measuring #{stale.id} again", stale.id)
                record_again(self._shop, stale.id, outcome)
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
        record(self._shop, candidate.id, outcome)

    def _needs_limit(self) -> bool:
        if self._workload.spec.schedule is None or self._shop.has_tried_limit:
            return False
        return self._store.progress().limit is None and self._store.controls().candidates > 1

    def _adopt_seed(self) -> Outcome:
        """Every bench does it, and the first to be done records it."""
        if not self._store.candidate(SEED_ID).admitted:
            self._store.change(SEED_ID, status=Status.RUNNING)
        try:
            outcome = self._do("building and checking the seed", self._evaluator.adopt_seed)
        except SeedError as error:
            if not self._store.candidate(SEED_ID).admitted:
                record(self._shop, SEED_ID, error.outcome)
            raise
        for flag in (each for each in outcome.flags if each.kind == BLIND):
            self._store.journal.warn_once(flag.message)
        if self._store.candidate(SEED_ID).admitted:
            record_again(self._shop, SEED_ID, outcome)
        else:
            record(self._shop, SEED_ID, outcome)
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
        record_again(self._shop, first.id, outcome)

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
            self._shop.has_tried_limit, self._shop.planner.awaits_limit = True, False
            self._warn(f"the limit could not be measured: {error}")

    def _needs_timeline(self, outcome: Outcome) -> bool:
        """A new champion's, before it is announced and a model is asked how to improve it."""
        is_on_a_gpu = self._evaluator.key.is_measured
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

    def _warn(self, message: str) -> None:
        self._store.journal.report("warning", message)
