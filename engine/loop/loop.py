"""Runs a session from wherever its store says that it is."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from engine.history.history import History
from engine.loop.crew import Crew
from engine.loop.losses import Losses
from engine.loop.planner import Planner
from engine.loop.roles import Evaluator, Observer
from engine.loop.shop import Shop
from engine.loop.solo import Solo
from engine.loop.watch import Interruption, Watch
from engine.session.ending import record_end, requeue
from engine.store import standings
from engine.store.records import HALTED, State
from engine.store.store import Store
from engine.workload.load import Workload


class Loop:
    def __init__(
        self,
        store: Store,
        workload: Workload,
        openers: Sequence[Callable[[], Evaluator]],
        parts: tuple[Planner, Watch, History],
        observer: Observer,
    ) -> None:
        """There is an opener for each slot."""
        self._store, self._workload, self._openers = store, workload, openers
        self._planner, self._watch, self._history = parts
        self._observer = observer
        self._has_worked = False

    def run(self) -> None:
        store, openers, watch = self._store, self._openers, self._watch
        staff = Crew(openers, watch) if openers[1:] else Solo(openers[0], watch, Losses(store))
        shared = store, self._workload, self._planner, self._history, self._observer
        try:
            self._history.repair()
            while not self._ends():
                with suppress(Interruption):
                    staff.work(Shop(*shared, benches=len(openers)))
                    self._has_worked = True
        except BaseException:
            with suppress(Exception):  # the first trouble is the one to report
                self._warn(self._history.settle())
            raise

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
            return f"all {budget} candidates were tried" if budget > 1 else "the seed was tried"
        if self._store.model_settings().models:
            return "the model gave nothing more to try, and nor did the rules"
        has_tuned = any(each.knobs for each in self._store.candidates())
        if self._workload.spec.is_standalone and not has_tuned:
            return "no constant is marked `cuco: tune`, and no model is named"
        if self._workload.spec.schedule is None and not has_tuned:
            return "the workload has no [schedule] for the rules, and no model is named"
        return "nothing new is left to try"

    def _end(self, state: State, reason: str, warnings: list[str]) -> None:
        self._warn(warnings)
        record_end(self._store, state, reason, self._store.controls().halt_remedy)

    def _warn(self, warnings: list[str]) -> None:
        for warning in warnings:
            self._store.journal.report("warning", warning)
