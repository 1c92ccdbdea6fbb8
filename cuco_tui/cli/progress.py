"""Live progress on standard error: a line for each candidate, and on a terminal a bar."""

import sqlite3
import threading
from contextlib import closing, suppress
from types import TracebackType
from typing import Self

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from cuco_tui import describe
from cuco_tui.account import Account
from cuco_tui.cli.output import console
from cuco_tui.text import plain
from engine.errors import CucoError
from engine.evaluate.results import BLIND
from engine.loop.roles import Observer
from engine.store.records import Candidate
from engine.store.store import Store

_POLL_SECONDS = 0.2


class LiveProgress(Observer):
    def __init__(self, store: Store) -> None:
        self._out = console(stderr=True)
        self._bar = Progress(
            BarColumn(20),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.fields[spent]}{task.description}", markup=False),
            console=self._out,
            transient=True,
            refresh_per_second=2,
            disable=not self._out.is_terminal,
        )
        self._task = self._bar.add_task("", spent="")
        self._store = store
        self._count()
        key = store.progress().key
        where = describe.placing(key, store.setup.shape)
        what = "scores" if key.is_scored else "times"
        self._print(plain(f"{store.setup.name}: {where}; {what} are {key.timing}"))
        if (account := Account.of(store)).models:
            self._print(plain(f"model: {account.models}; {account.brief()}"))
        resumes = (each.id for each in store.journal.events() if each.kind == "resume")
        self._heard, self._unsandboxed = max(resumes, default=0), ""
        self._ended, self._listener = threading.Event(), threading.Thread(target=self._listen)

    def __enter__(self) -> Self:
        self._listener.start()
        if self._out.is_terminal:
            self._bar.start()
        return self

    def __exit__(self, kind: type | None, error: object, trace: TracebackType | None) -> None:
        self._ended.set()
        self._listener.join()
        if self._out.is_terminal:
            self._bar.stop()

    def doing(self, activity: str) -> None:
        self._bar.update(self._task, description=activity)

    def finished(self, candidate: Candidate, is_champion: bool) -> None:
        measured = candidate.measurement
        figures = f" {measured}" if measured else ""
        if measured and measured.timing:
            figures = f"{measured.timing.ms:8.3f} ms {measured.score:5.2f}x"
        verdict = describe.verdict(candidate, is_champion)
        verdict.pad_right(max(0, 11 - len(verdict)))
        title = plain(describe.title(candidate))
        self._print(Text.assemble(f"{candidate.id:4} ", verdict, f"{figures:18}  ", title))
        for finding in (each for each in candidate.findings if each.kind != BLIND):  # a warning
            self._print(plain(f"       {describe.finding(finding)}", "dim"))
        self._count()

    def waiting(self, reason: str) -> None:
        self.doing("waiting")
        self._print(plain(f"waiting: {reason} (see `cuco list` and `cuco approve`)", "yellow"))

    def _listen(self) -> None:
        """Warnings come from the journal, since any thread may write one. This has a connection
        of its own. If the store fails, the engine says so."""
        with suppress(sqlite3.Error, CucoError), closing(Store(self._store.path)) as store:
            version = None
            while not self._ended.is_set():
                if version != (version := store.db.version()):
                    self._tell_news(store)
                self._ended.wait(_POLL_SECONDS)
            self._tell_news(store)
            if (account := Account.of(store)).is_used:
                self._print(plain(f"spent: {account.in_full()}"))

    def _tell_news(self, store: Store) -> None:
        if (reason := store.progress().unsandboxed) and reason != self._unsandboxed:
            self._unsandboxed = reason
            self._print(plain(f"warning: not sandboxed: {reason}", "yellow"))
        for event in store.journal.events(after=self._heard):
            self._heard = event.id
            if event.kind == "warning":
                self._print(plain(f"warning: {event.text}", "yellow"))
            elif event.kind == "job":
                self._print(plain(event.text, "dim"))
            elif event.kind == "model":
                self._print(plain(f"model: {event.text}", "dim"))
        if (account := Account.of(store)).is_used:
            self._bar.update(self._task, spent=f"{account.brief()}  ")

    def _count(self) -> None:
        done = self._store.count_of(_is_finished)
        self._bar.update(self._task, completed=done, total=self._store.controls().candidates)

    def _print(self, text: Text) -> None:
        self._out.print(text, soft_wrap=True)


def _is_finished(candidate: Candidate) -> bool:
    return candidate.finished is not None
