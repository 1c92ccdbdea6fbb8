"""Live progress on standard error: a line for each candidate, and on a terminal a bar."""

from types import TracebackType
from typing import Self

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from cuco_tui import describe
from cuco_tui.cli.output import console
from cuco_tui.text import plain
from engine.session.bench import Observer
from engine.session.records import Candidate
from engine.session.store import Store


class LiveProgress(Observer):
    def __init__(self, store: Store) -> None:
        self._out = console(stderr=True)
        self._bar = Progress(
            BarColumn(20),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            console=self._out,
            transient=True,
            refresh_per_second=2,
            disable=not self._out.is_terminal,
        )
        self._task = self._bar.add_task("")
        self._store = store
        self._count()
        key = store.progress().key
        self._print(plain(f"{store.setup.name}: {describe.placing(key)}; times are {key.timing}"))

    def __enter__(self) -> Self:
        if self._out.is_terminal:
            self._bar.start()
        return self

    def __exit__(self, kind: type | None, error: object, trace: TracebackType | None) -> None:
        if self._out.is_terminal:
            self._bar.stop()

    def doing(self, activity: str) -> None:
        self._bar.update(self._task, description=activity)

    def finished(self, candidate: Candidate, is_champion: bool) -> None:
        measured = candidate.measurement
        figures = f"{measured.timing.ms:8.3f} ms {measured.score:5.2f}x" if measured else ""
        verdict = describe.verdict(candidate, is_champion)
        verdict.pad_right(max(0, 11 - len(verdict)))
        title = plain(describe.title(candidate))
        self._print(Text.assemble(f"{candidate.id:4} ", verdict, f"{figures:18}  ", title))
        for finding in candidate.findings:
            self._print(plain(f"       {describe.finding(finding)}", "dim"))
        self._count()

    def waiting(self, reason: str) -> None:
        self.doing("waiting")
        self._print(plain(f"waiting: {reason} (see `cuco list` and `cuco approve`)", "yellow"))

    def warn(self, message: str) -> None:
        self._print(plain(f"warning: {message}", "yellow"))

    def _count(self) -> None:
        done = sum(each.finished is not None for each in self._store.candidates())
        self._bar.update(self._task, completed=done, total=self._store.controls().candidates)

    def _print(self, text: Text) -> None:
        self._out.print(text, soft_wrap=True)
