"""Scrolling panes that draw only the lines in sight, so that their length costs nothing."""

from collections.abc import Sequence
from typing import ClassVar

from rich.console import RenderableType
from rich.style import Style
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip


class Lines(ScrollView, can_focus=True):
    """Subclasses say how many lines there are, and draw one when asked."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j,down", "move(1)"),
        Binding("k,up", "move(-1)"),
        Binding("pagedown,ctrl+d,ctrl+f", "page(1)"),
        Binding("pageup,ctrl+u,ctrl+b", "page(-1)"),
        Binding("g,home", f"move(-{10**9})"),
        Binding("G,end", f"move({10**9})"),
    ]
    _end = 0  # how far it could scroll when it last grew
    _base = Style()

    @property
    def columns(self) -> int:
        return self.scrollable_content_region.width

    @property
    def rows_in_sight(self) -> int:
        return self.scrollable_content_region.height

    def grow(self, length: int, follows: bool) -> None:
        """If it follows, the end stays in sight, unless a person has scrolled away from it."""
        was_at_end = self.scroll_y >= min(self._end, self.virtual_size.height - self.rows_in_sight)
        self.set_length(length)
        self._end = max(0, length - self.rows_in_sight) if self.rows_in_sight else 0
        if follows and was_at_end:
            self.jump(to_end=True)

    def jump(self, to_end: bool) -> None:
        self.scroll_y = self.scroll_target_y = self._end if to_end else 0

    def draw(self, index: int) -> Text:
        raise NotImplementedError

    def set_length(self, length: int) -> None:
        """Assigning `virtual_size` would lay out the whole screen again, for each key."""
        self.set_reactive(Lines.virtual_size, Size(0, length))
        if self.is_mounted:
            self.vertical_scrollbar.window_virtual_size = length
        self.scroll_y = self.scroll_target_y = min(self.scroll_y, self.max_scroll_y)

    def render_lines(self, crop: Region) -> list[Strip]:
        self._base = self.rich_style  # it is worked out from every ancestor, so not for each line
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        index = y + round(self.scroll_y)
        return self.strip(self.draw(index) if index < self.virtual_size.height else Text())

    def strip(self, text: Text, background: str = "") -> Strip:
        text.truncate(width := self.columns, overflow="ellipsis", pad=True)
        strip = Strip(text.render(self.app.console), width)
        if text.style and not text.spans:  # Rich leaves it out of a text with no spans
            strip = strip.apply_style(self.app.console.get_style(text.style))
        return strip.apply_style(self._base + Style.parse(background or "none"))

    def action_move(self, step: int) -> None:
        self.scroll_to(y=self.scroll_y + step, animate=False, immediate=True)

    def action_page(self, step: int) -> None:
        self.action_move(step * max(1, self.rows_in_sight - 2))


class Document(Lines):
    """Anything that Rich can draw, laid out again when the width changes."""

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._content: RenderableType = ""
        self._laid_out_for = 0  # columns
        self._lines: Sequence[Text] = ()

    def show(self, content: RenderableType) -> None:
        self._content, self._laid_out_for = content, 0
        self.on_resize()

    def on_resize(self) -> None:
        if self.columns in (0, self._laid_out_for):
            return
        console, self._laid_out_for = self.app.console, self.columns
        options = console.options.update(width=self.columns, height=None)
        self._lines = [
            Text.assemble(*((part.text, part.style or "") for part in line))
            for line in console.render_lines(self._content, options, pad=False)
        ]
        self.set_length(len(self._lines))
        self.refresh()

    def draw(self, index: int) -> Text:
        return self._lines[index].copy()
