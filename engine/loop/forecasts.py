"""Runs the virtual clock's survey in the background, while the GPU measures the baselines."""

import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache

from engine.emulate.cascade import EmulatedCascade
from engine.errors import CucoError
from engine.evaluate.results import RejectedError
from engine.explain.timelines import open_modeller
from engine.propose.knobs import Knob, describe_tuning, find_knobs, retune
from engine.propose.lowering import lower
from engine.search.population import Option
from engine.search.survey import AT_ONCE, survey
from engine.space.directive import Directive
from engine.store.store import Store
from engine.workload.blocks import replace_block
from engine.workload.load import SCHEDULE_BLOCK, Workload


class Forecaster:
    """It starts at once. Its threads leave the store alone."""

    def __init__(self, store: Store, workload: Workload, directives: Sequence[Directive]) -> None:
        self._store, self._workload = store, workload
        self._settings = store.setup.config.search
        self._found: list[tuple[Option, float]] = []
        self._modeller: EmulatedCascade | None = None
        with suppress(CucoError):
            self._modeller = open_modeller(store)
        # One more, for the survey itself.
        self._pool = ThreadPoolExecutor(1 + min(AT_ONCE, len(os.sched_getaffinity(0))))
        self._survey = self._pool.submit(self._run, directives, store.setup.seed)

    @property
    def is_done(self) -> bool:
        return self._survey.done()

    def wait(self) -> None:
        wait([self._survey], self._settings.clock_wait)

    def record(self) -> None:
        """Stores what it has found by now, all at once, and stops."""
        is_done = self.is_done
        if is_done:
            self._survey.result()
        found = dict(self._found.copy())
        self.close()
        with self._store.transaction():
            self._store.set_forecasts(found)
            self._store.journal.report("clock", _summary(found, is_done))

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        if self._modeller:
            self._modeller.close()

    def _run(self, directives: Sequence[Directive], seed: int) -> None:
        of_kernels = find_knobs(replace_block(self._workload.seed, SCHEDULE_BLOCK, ""))

        @cache
        def knobs(family: str, directive: Directive) -> dict[str, Knob]:
            """The clock cannot tell how well a kernel is tuned."""
            every = find_knobs(self._source(Option(directive)))
            return {name: knob for name, knob in every.items() if name not in of_kernels}

        def start(option: Option) -> Future[float | None]:
            return self._pool.submit(self._model, option)

        for each in survey(directives, knobs, start, self._settings.modelled, seed):
            self._found.append(each)

    def _source(self, option: Option) -> str:
        schedule = self._workload.spec.schedule
        assert schedule is not None
        return retune(lower(self._workload.seed, schedule, option.directive), dict(option.knobs))

    def _model(self, option: Option) -> float | None:
        with suppress(RejectedError, CucoError):
            return self._modeller.model(self._source(option)).ms if self._modeller else None
        return None


def _summary(found: dict[Option, float], is_done: bool) -> str:
    late = "" if is_done else " before the GPU could wait no longer"
    if not found:
        return f"the virtual clock modelled nothing{late}, so the search goes by measurements alone"
    best = min(found, key=found.__getitem__)
    name = f"{best.directive.summary()} {describe_tuning(best.knobs)}".strip()
    return (
        f"the virtual clock modelled {len(found)} options{late}. Its first choice is {name}: "
        f"{found[best]:.3f} ms, modelled"
    )
