"""A list with a cursor that stays on its row as rows come and go."""

from collections.abc import Callable, Hashable, Sequence
from itertools import chain
from typing import Any, Generic, TypeVar

from rich.text import Text
from textual import events
from textual.cache import LRUCache
from textual.message import Message
from textual.strip import Strip

from cuco_tui import theme
from cuco_tui.widgets.lines import Lines

R = TypeVar("R", bound=Hashable)


class OnDemand(Sequence[R]):
    """Rows that are made only when they come into sight."""

    def __init__(self, keys: Sequence[int], make: Callable[[int], R]) -> None:
        self._keys, self._make = keys, make

    def __len__(self) -> int:
        return len(self._keys)

    def __getitem__(self, index: Any) -> Any:
        return self._make(self._keys[index])


class Moved(Message):
    """A person has moved a list's cursor."""


class Rows(Lines, Generic[R]):
    HAS_HEADING = False
    EMPTY = ""
    is_in_use = True  # of several, only the one that keys act on shows its cursor

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.rows: Sequence[R] = ()
        self.cursor = 0
        self._held: Hashable | None = None  # the key of the cursor's row
        self._looks: object = None  # of the rows in sight, when they were last shown
        self._drawn: LRUCache[Hashable, Strip] = LRUCache(256)

    def key_of(self, row: R) -> Hashable | None:
        """None for a row that the cursor passes over."""
        raise NotImplementedError

    def draw_row(self, row: R, width: int) -> Text:
        raise NotImplementedError

    def looks(self, row: R) -> Hashable:
        """All that its drawing depends on."""
        return row

    def draw_heading(self, width: int) -> Text:
        return Text()

    @property
    def current(self) -> R | None:
        is_on_one = self.cursor < len(self.rows) and self.key_of(self.rows[self.cursor]) is not None
        return self.rows[self.cursor] if is_on_one else None

    def index_of(self, key: Hashable) -> int | None:
        every = range(len(self.rows))
        likeliest = chain(every[self.cursor : self.cursor + 1], every)
        return next((index for index in likeliest if self.key_of(self.rows[index]) == key), None)

    def show(self, rows: Sequence[R]) -> None:
        if self.current is not None:  # it is kept while a filter leaves no rows
            self._held = self.key_of(self.current)
        was_in_sight = 0 <= self.cursor - self.scroll_y < self._room
        self.rows = rows
        self.set_length(len(rows) + self.HAS_HEADING)
        found = None if self._held is None else self.index_of(self._held)
        self.place(self.cursor if found is None else found, reveal=was_in_sight)
        top = round(self.scroll_y)
        in_sight = range(top, min(top + self._room, len(rows)))
        if (looks := (top, [self.looks(rows[index]) for index in in_sight])) != self._looks:
            self._looks = looks
            self.refresh()

    def place(self, index: int, direction: int = 1, reveal: bool = True) -> None:
        """On the nearest row that can hold the cursor."""
        index = max(0, min(index, len(self.rows) - 1))
        onward, back = range(index, len(self.rows)), range(min(index, len(self.rows) - 1), -1, -1)
        for indexes in (onward, back)[::direction]:
            if (found := next((i for i in indexes if self._holds(i)), None)) is not None:
                index = found
                break
        for each in (self.cursor, index) if index != self.cursor else ():
            self.refresh_line(each + self.HAS_HEADING)
        self.cursor = index
        if reveal:
            self.reveal()

    def reveal(self, from_top: bool = False) -> None:
        """With the row above it, which may be its section's title, or with all above that fit."""
        top = 0 if from_top else min(self.scroll_y, max(0, self.cursor - 1))
        top = max(top, self.cursor - self._room + 1) if self._room > 0 else 0
        if top != self.scroll_y:
            self.scroll_to(y=top, animate=False, immediate=True, force=True)

    def action_move(self, step: int) -> None:
        self.place(self.cursor + step, 1 if step > 0 else -1)
        self.post_message(Moved())

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) and offset.y >= self.HAS_HEADING:
            self.action_move(offset.y - self.HAS_HEADING + round(self.scroll_y) - self.cursor)

    def on_resize(self) -> None:
        self.call_after_refresh(self.reveal)

    def render_line(self, y: int) -> Strip:
        if self.HAS_HEADING and y == 0:
            return self.strip(Text(" ") + self.draw_heading(self.columns - 1))
        index = y - self.HAS_HEADING + round(self.scroll_y)
        if index >= len(self.rows):
            return self.strip(Text(f" {self.EMPTY}" if index == 0 else "", theme.MUTED))
        row = self.rows[index]
        is_cursor = self.is_in_use and index == self.cursor and self._holds(index)
        key = self.looks(row), self.columns, is_cursor, is_cursor and self.has_focus
        if (strip := self._drawn.get(key)) is None:
            strip = self._drawn[key] = self._strip_of(row, is_cursor)
        return strip

    def _strip_of(self, row: R, is_cursor: bool) -> Strip:
        text = self.draw_row(row, self.columns - 1)
        if not is_cursor:
            return self.strip(Text(" ") + text)
        if not self.has_focus:
            return self.strip(Text.assemble(("▏", theme.MUTED), text), theme.IDLE_CURSOR)
        background = "reverse" if self.app.no_color else theme.CURSOR
        return self.strip(Text.assemble(("▌", theme.BLUE), text), background)

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        self.refresh()

    @property
    def _room(self) -> int:
        return self.rows_in_sight - self.HAS_HEADING

    def _holds(self, index: int) -> bool:
        return self.key_of(self.rows[index]) is not None
