"""Runs a session from wherever its store says that it is."""

from collections.abc import Callable
from contextlib import closing, suppress

from engine.session import standings
from engine.session.bench import Bench, Evaluator, Observer
from engine.session.ending import record_end, requeue
from engine.session.history import History
from engine.session.planner import Planner
from engine.session.records import HALTED, Candidate, State, Status
from engine.session.store import Store
from engine.session.watch import Interruption, Watch
from engine.workload.load import Workload

_ASKING = "waiting for the model"


class Loop:
    """An interruption closes the cascade, which ends every program that it had started and frees
    the GPU. If the session goes on, it opens another."""

    def __init__(
        self,
        store: Store,
        workload: Workload,
        open_evaluator: Callable[[], Evaluator],
        parts: tuple[Planner, Watch, History],
        observer: Observer,
    ) -> None:
        self._store, self._workload, self._open = store, workload, open_evaluator
        self._planner, self._watch, self._history = parts
        self._observer = observer
        self._has_worked = False

    def run(self) -> None:
        try:
            self._history.repair()
            while not self._ends():
                with suppress(Interruption), closing(self._open()) as evaluator:
                    parts = self._planner, self._watch, self._history
                    bench = Bench(self._store, self._workload, evaluator, parts, self._observer)
                    with closing(bench):
                        self._work(bench)
        except BaseException:
            with suppress(Exception):  # the first trouble is the one to report
                self._warn(self._history.settle())
            raise

    def _work(self, bench: Bench) -> None:
        """Returns when there is nothing left to do."""
        bench.set_up()
        while True:
            self._watch.catch_up()
            bench.prepare()
            queue = standings.queue(self._store.candidates())
            if bench.calibrate(queue):
                continue
            if candidate := self._claim():
                bench.evaluate(candidate)
            elif queue or self._store.calls.open():
                self._wait(queue)
            else:
                self._has_worked = True
                return

    def _claim(self) -> Candidate | None:
        with self._store.transaction():
            for each in standings.queue(self._store.candidates()):
                if each.stage is Status.QUEUED and each.has_code:
                    self._store.change(each.id, status=Status.RUNNING)
                    return each
        return None

    def _wait(self, queue: list[Candidate]) -> None:
        if awaiting := [each.id for each in queue if each.stage is Status.AWAITING]:
            reason = f"{len(awaiting)} to approve or reject: {' '.join(map(str, awaiting))}"
            if self._store.progress().reason != reason:
                self._store.set_state(State.WAITING, reason)
                self._observer.waiting(reason)
        elif self._store.progress().activity != _ASKING:
            self._store.set_state(State.RUNNING, None, _ASKING)
            self._observer.doing(_ASKING)
        self._watch.wait_for_news()

    def _ends(self) -> bool:
        """Decided in one transaction, so that nothing is added to a session as it finishes."""
        requeue(self._store)
        warnings = self._history.settle()
        with self._store.transaction():
            with suppress(Interruption):
                self._watch.catch_up()
            if (controls := self._store.controls()).halt:
                self._end(controls.halt, controls.halt_cause or HALTED, warnings)
            elif self._is_finished():
                self._end(State.FINISHED, self._why_finished(), warnings)
            return not self._store.progress().state.is_live

    def _is_finished(self) -> bool:
        candidates = self._store.candidates()
        if standings.queue(candidates) or standings.stale(candidates) or not candidates[0].admitted:
            return False
        has_begun = self._has_worked or self._store.progress().limit is not None
        return has_begun and not self._store.calls.open() and not self._planner.awaits_clock

    def _why_finished(self) -> str:
        if self._store.count() >= (budget := self._store.controls().candidates):
            return f"all {budget} candidates were tried"
        if self._store.model_settings().models:
            return "the model gave nothing more to try, and nor did the rules"
        has_tuned = any(each.knobs for each in self._store.candidates())
        if self._workload.spec.schedule is None and not has_tuned:
            return "the workload has no [schedule] for the rules, and no model is named"
        return "nothing new is left to try"

    def _end(self, state: State, reason: str, warnings: list[str]) -> None:
        self._warn(warnings)
        record_end(self._store, state, reason, self._store.controls().halt_remedy)

    def _warn(self, warnings: list[str]) -> None:
        for warning in warnings:
            self._store.journal.report("warning", warning)
