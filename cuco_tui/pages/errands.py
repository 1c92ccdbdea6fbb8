"""A page that has a command run for it, and says how that is going."""

from contextlib import suppress
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType

from cuco_tui import theme
from cuco_tui.pages.base import Page
from cuco_tui.screens import background
from cuco_tui.text import one_line
from engine.errors import CucoError, InputError


class ErrandPage(Page):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("exclamation_mark", "errand")]

    busy_with: int | None = None  # a candidate
    _progress = ""
    _failure: tuple[int, CucoError] | None = None  # and the candidate that it is about

    def errands(self) -> list[tuple[str, int]]:
        """Each command to run, with its candidate. Raises CucoError if there can be none."""
        raise NotImplementedError

    def news(self, *numbers: int) -> list[Text]:
        """Progress is always shown, and a failure only beside the candidates that it concerns."""
        if self.busy_with:
            return [one_line(f"#{self.busy_with}: {self._progress}…", theme.CYAN), Text()]
        if self._failure and self._failure[0] in numbers:
            error = self._failure[1]
            return [one_line(f"error: {error.cause}. {error.remedy}", theme.RED), Text()]
        return []

    def action_errand(self) -> None:
        self.attempt(self._start)

    def _start(self) -> None:
        if self.busy_with:
            raise InputError("this page is still at work", "Wait for it to finish.")
        errands = self.errands()
        self.busy_with, self._failure = errands[0][1], None
        self.run_worker(self._run_all(errands), group="errands")

    async def _run_all(self, errands: list[tuple[str, int]]) -> None:
        for command, number in errands:
            self.busy_with = number
            self._show_progress("starting")
            try:
                words = command, str(number), "--again"
                await background.cuco(self.view.store, words, self._hear)
            except CucoError as error:
                self._failure = number, error
                break
        self.busy_with = None
        self.outdate()

    def _hear(self, progress: str) -> None:
        with suppress(RuntimeError):  # the interface has closed
            self.call_later(partial(self._show_progress, progress))

    def _show_progress(self, progress: str) -> None:
        self._progress = progress
        self.outdate()
