"""The design space as a grid: a row for each dimension, and a cursor on one value."""

from collections.abc import Callable, Iterable
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widget import Widget

from cuco_tui import glossary, theme
from cuco_tui.state.view import Snapshot
from cuco_tui.text import one_line
from engine.space.directive import Value

# A value's sign and style.
Look = Callable[[str, Value], tuple[str, str]]


class Grid(Widget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j,down", "move(1, 0)"),
        Binding("k,up", "move(-1, 0)"),
        Binding("l,right", "move(0, 1)"),
        Binding("h,left", "move(0, -1)"),
    ]

    class Moved(Message):
        pass

    def __init__(self, look: Look, now: Snapshot, also: Iterable[tuple[str, Value]]) -> None:
        """`also` has values that must be in it. The cursor enters a row on its first one."""
        super().__init__()
        self._look = look
        self._lacking = {str(name): why for name, why in now.progress.lacking.items()}
        self._rows = {name: list(values) for name, values in glossary.VALUES.items()}
        self._columns: dict[str, int] = {}
        for name, value in also:
            if value not in self._rows[name]:
                self._rows[name].append(value)
            self._columns.setdefault(name, self._rows[name].index(value))
        self._row = 0
        self.is_aimed = False  # the last move was along the row

    @property
    def current(self) -> tuple[str, Value]:
        name = list(self._rows)[self._row]
        return name, self._rows[name][self._columns.get(name, 0)]

    def action_move(self, down: int, right: int) -> None:
        name = self.current[0]
        self._columns[name] = (self._columns.get(name, 0) + right) % len(self._rows[name])
        self._row, self.is_aimed = (self._row + down) % len(self._rows), bool(right)
        self.refresh()
        self.post_message(self.Moved())

    def render(self) -> Text:
        lines = [self._line(name, values) for name, values in self._rows.items()]
        lines += [Text(), *self._meaning()]
        for each in lines:
            each.truncate(self.size.width or 74, overflow="ellipsis")
        return Text("\n").join(lines)

    def _line(self, name: str, values: list[Value]) -> Text:
        line = Text.assemble((f"{name:12}", theme.KEY if name == self.current[0] else theme.MUTED))
        for value in values:
            sign, style = self._look(name, value)
            if name == "backend" and value in self._lacking:
                style = f"strike {theme.FAINT}"
            cursor = " reverse" * (self.has_focus and (name, value) == self.current)
            line.append(f"{sign}{value} ", (style or theme.TEXT) + cursor)
        return line

    def _meaning(self) -> list[Text]:
        name, value = self.current
        meaning = glossary.VALUES[name].get(value, "")
        if name == "backend" and value in self._lacking:
            meaning = f"not on this target: {self._lacking[str(value)]}"
        pairs = (name, glossary.DIMENSIONS[name]), (value, meaning)
        return [Text.assemble(f"{word}: ", one_line(text, theme.MUTED)) for word, text in pairs]
