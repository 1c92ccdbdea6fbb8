"""The seed's runs in the emulator. They serve its own check, and as what candidates must match."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace

from engine.emulate.build import Program
from engine.emulate.run import Limits, Report, Trial, run
from engine.evaluate.results import RejectedError


class SeedRuns:
    """It is built once, and each of `kept` is run once, by the first thread that asks."""

    def __init__(self, build: Callable[[], Program], kept: Sequence[Trial], limits: Limits) -> None:
        self._build, self._kept, self._limits = build, kept, limits
        self._building, self._running = threading.Lock(), [threading.Lock() for _ in kept]
        self._built: Program | RejectedError | None = None
        self._reports: dict[int, Report] = {}

    def program(self) -> Program:
        with self._building:
            try:
                self._built = self._built or self._build()
            except RejectedError as error:
                self._built = error
        if isinstance(self._built, RejectedError):
            raise self._built
        return self._built

    def report(self, trial: Trial) -> Report:
        if trial not in self._kept:
            return run(self.program(), trial, self._limits)
        with self._running[number := self._kept.index(trial)]:
            if number not in self._reports:
                self._reports[number] = run(self.program(), trial, self._limits)
        return self._reports[number]

    def expected(self, trial: Trial) -> Report:
        """If the seed cannot be run, no outputs are known, and only races are looked for."""
        try:
            report = self.report(trial)
        except RejectedError:
            return Report([], "", [], [], [])
        return replace(report, outputs=[]) if report.findings else report
