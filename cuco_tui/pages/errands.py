"""A page that has a command run for it, and says how that is going."""

import atexit
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.message import Message

from cuco_tui import theme
from cuco_tui.pages.base import Page
from cuco_tui.text import one_line
from engine.errors import InputError

# -P, because the repository may have packages of the same names.
COMMAND: tuple[str, ...] = (sys.executable, "-P", "-c", "from cuco_tui.cli import main; main()")


class ErrandPage(Page):
    """The work has a process of its own, so it can neither slow the keys nor hold up the exit."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("exclamation_mark", "errand")]

    _is_busy = False
    _latest: tuple[int, Text] | None = None  # and the candidate that it is about

    class Heard(Message):
        def __init__(self, number: int, news: Text | None, is_over: bool) -> None:
            super().__init__()
            self.number, self.news, self.is_over = number, news, is_over

    def errands(self) -> list[tuple[str, int]]:
        """Each command to run, with its candidate. Raises CucoError if there can be none."""
        raise NotImplementedError

    def news(self, *numbers: int) -> list[Text]:
        """Progress is always shown, and a failure only beside the candidates that it concerns."""
        is_shown = self._latest and (self._is_busy or self._latest[0] in numbers)
        return [self._latest[1], Text()] if self._latest and is_shown else []

    def action_errand(self) -> None:
        self.attempt(self._start)

    def on_errand_page_heard(self, message: Heard) -> None:
        self._is_busy = not message.is_over
        self._latest = (message.number, message.news) if message.news else None
        self.outdate()

    def _start(self) -> None:
        if self._is_busy:
            raise InputError("this page is still at work", "Wait for it to finish.")
        errands = self.errands()
        self._is_busy = True
        store = self.view.store
        arguments = errands, store.setup.name, store.root
        threading.Thread(target=self._run_all, args=arguments, daemon=True).start()

    def _run_all(self, errands: list[tuple[str, int]], session: str, root: Path) -> None:
        failure, number = None, 0
        for command, number in errands:
            self._say(number, "starting")
            try:
                failure = self._run([command, str(number), "--again", "--session", session], root)
            except OSError as error:
                failure = str(error)
            if failure:
                break
        self._post(self.Heard(number, one_line(failure, theme.RED) if failure else None, True))

    def _run(self, arguments: list[str], root: Path) -> str | None:
        """What went wrong, if anything."""
        with subprocess.Popen(
            [*COMMAND, *arguments],
            cwd=root,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            errors="replace",
            start_new_session=True,
        ) as process:
            atexit.register(process.terminate)
            lines = []
            for line in process.stderr or ():
                lines.append(line.strip())
                self._say(int(arguments[1]), lines[-1])
        atexit.unregister(process.terminate)
        if not process.returncode:
            return None
        causes = [line for line in lines if line.startswith("error: ")]
        return (
            f"{causes[0]}. {lines[-1]}"
            if causes
            else f"error: it ended early. {''.join(lines[-1:])}"
        )

    def _say(self, number: int, progress: str) -> None:
        self._post(self.Heard(number, one_line(f"{progress}…", theme.CYAN), False))

    def _post(self, message: Heard) -> None:
        with suppress(RuntimeError):  # the interface has closed
            self.post_message(message)
