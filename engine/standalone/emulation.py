"""A standalone program in the emulator: its race check, and one run that is only traced."""

from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from engine.emulate.build import build_workload
from engine.emulate.race import Layout
from engine.emulate.run import MOST_RANKS, Limits, Report, Trial, run
from engine.emulate.standalone import check_schedules
from engine.emulate.toolkit import Toolkit
from engine.errors import MachineError
from engine.evaluate.build import default_cache
from engine.evaluate.results import Finding, RejectedError
from engine.workload.load import Workload

_AT_ONCE = 2
_TOO_LARGE = ("hang", "memory")


class Emulation:
    def __init__(self, workload: Workload, layout: Layout, seed: int, seconds: float) -> None:
        layout = layout.with_ranks(min(layout.ranks, MOST_RANKS))
        self.toolkit, self._workload = Toolkit(default_cache()), workload
        self._trial = Trial(
            layout.ranks, layout.per_node, seed=seed % 2**32, arguments=workload.spec.arguments
        )
        self._limits, self._pool = Limits(seconds), ThreadPoolExecutor(_AT_ONCE)
        self._started: dict[str, Future[str]] = {}
        self.excuse: Finding | None = None  # why the seed cannot be checked

    def close(self) -> None:
        self.toolkit.close()
        self._pool.shutdown(cancel_futures=True)

    def prepare(self, source: str) -> None:
        if source not in self._started and not self.excuse:
            self._started[source] = self._pool.submit(self._check, source)

    def check(self, source: str) -> str:
        """What its ranks print. Raises RejectedError with the findings."""
        self.prepare(source)
        return self._started[source].result()

    def check_if_able(self, source: str, excuses: Collection[str] = ()) -> list[Finding]:
        """Before a real run. If the emulator cannot tell, returns a flag that says why.
        `excuses` are further kinds of finding that say nothing against the seed."""
        is_seed = source == self._workload.seed
        if self.excuse:
            return [Finding("unchecked", "no race check, as for the seed")]
        try:
            self.check(source)
            return []
        except MachineError as error:
            flag = Finding("unchecked", f"no race check: {error}")
        except RejectedError as error:
            for_seed = (*_TOO_LARGE, *excuses) if is_seed else ()
            if error.finding.kind not in ("unsupported", "build", *for_seed):
                raise
            flag = Finding("unchecked", f"no race check: {error}", error.finding.line)
        if is_seed:
            self.excuse = flag
        return [flag]

    def trace(self, workload: Workload, source: str) -> Report:
        """No races are looked for. Every trace has the same seed, so a program has one time."""
        program = build_workload(self.toolkit, workload, source)
        report = run(program, replace(self._trial, traced=True, seed=0), self._limits)
        if report.findings:
            raise RejectedError(report.findings[0], report.output, report.findings[1:])
        return report

    def _check(self, source: str) -> str:
        if self.excuse:  # it was queued before that was known
            return ""
        program = build_workload(self.toolkit, self._workload, source)
        outcome = check_schedules(program, self._trial, self._limits)
        if outcome.failure:
            raise RejectedError(outcome.failure, outcome.log, outcome.flags)
        return outcome.log
