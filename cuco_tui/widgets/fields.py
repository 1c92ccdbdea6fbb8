"""The parts of a form."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.geometry import Region
from textual.message import Message
from textual.suggester import Suggester, SuggestFromList
from textual.widget import Widget
from textual.widgets import Input, Label, Static

from cuco_tui import theme
from cuco_tui.keyboard.remedies import in_keys
from cuco_tui.layout import first_that_fits
from cuco_tui.text import one_line, plain
from engine.errors import CucoError, InputError


class Typed(Input):
    def __init__(self, value: str = "", hint: str = "", suggestions: Sequence[str] = ()) -> None:
        suggester = SuggestFromList(suggestions) if suggestions else None
        super().__init__(_printable(value), hint, suggester=suggester, compact=True)
        self.cursor_blink = False

    def on_paste(self) -> None:
        """Textual scrolls to the cursor before the text has grown."""
        self.call_after_refresh(self._show_cursor)

    def _show_cursor(self) -> None:
        cursor = Region(cell_len(self.value[: self.cursor_position]), 0, 1, 1)
        self.scroll_to_region(cursor, animate=False, force=True)

    def validate_value(self, value: str) -> str:
        """A paste may hold escape bytes."""
        return _printable(value)


class PathSuggester(Suggester):
    async def get_suggestion(self, value: str) -> str | None:
        folder, start = os.path.split(value)
        with suppress(OSError, ValueError, RuntimeError):
            for each in sorted(Path(folder or ".").expanduser().iterdir()):
                if start and each.name.startswith(start) and each.name.isprintable():
                    return value + each.name.removeprefix(start) + "/" * each.is_dir()
        return None


class Choice(Widget, can_focus=True):
    """One of a few words, all in sight if they fit."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,l,space", "turn(1)"),
        Binding("left,h", "turn(-1)"),
    ]

    class Changed(Message):
        pass

    def __init__(self, options: Sequence[str], value: str | None = None) -> None:
        super().__init__()
        self._options, self.value = options, value or options[0]

    def offer(self, options: Sequence[str]) -> None:
        self._options, self.value = options, self.value if self.value in options else options[0]
        self.refresh()

    def action_turn(self, step: int) -> None:
        self.value = self._options[(self._options.index(self.value) + step) % len(self._options)]
        self.refresh()
        self.post_message(self.Changed())

    def on_click(self) -> None:
        self.action_turn(1)

    def render(self) -> Text:
        style = f"reverse {theme.KEY}" if self.has_focus else theme.HEADING
        chosen = one_line(f"[{self.value}]", style)
        words = (
            chosen if o == self.value else one_line(f" {o} ", theme.MUTED) for o in self._options
        )
        place = f" {self._options.index(self.value) + 1} of {len(self._options)}"
        alone = Text.assemble(chosen, (place, theme.MUTED))
        return first_that_fits(self.size.width, (Text("").join(words), alone))


class Field(Horizontal):
    def __init__(self, name: str, control: Typed | Choice) -> None:
        super().__init__()
        self.label, self.control = name, control

    def compose(self) -> ComposeResult:
        yield Label(self.label)
        yield self.control


class Outcome(Static):
    """What came of the last attempt."""

    def tell(self, message: str) -> None:
        self.update(one_line(message, theme.GREEN))

    def warn(self, message: str) -> None:
        self.update(one_line(f"! {message}", theme.YELLOW))

    def complain(self, error: CucoError) -> None:
        cause = one_line(f"✗ {error.cause}", theme.RED, most=300)
        self.update(Text.assemble(cause, "\n", plain(in_keys(error.remedy[:300]))))


def whole_number(text: str, name: str) -> int:
    digits = text.strip().replace(",", "").replace("_", "")
    if not digits.isdecimal() or len(digits) > 7 or not 1 <= int(digits) <= 10**6:
        raise InputError(f"{name} cannot be '{text}'", "Give a whole number from 1 to 1000000.")
    return int(digits)


def dollars(text: str) -> float:
    try:
        if 0 <= (value := float(text.strip().removeprefix("$"))) <= 10**6:
            return value
    except ValueError:
        pass
    raise InputError(f"the spending limit cannot be '{text}'", "Give dollars, such as 12.50.")


def _printable(text: str) -> str:
    return plain(text).plain.replace("\t", " ").replace("\n", " ")
