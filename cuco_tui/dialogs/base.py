"""A dialog that acts, a form, and a menu."""

from collections.abc import Callable, Hashable, Sequence
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.geometry import Region
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widgets import Static

from cuco_tui import theme
from cuco_tui.keyboard.typeahead import QuietScreen
from cuco_tui.state.view import Action, SessionView
from cuco_tui.text import one_line
from cuco_tui.widgets.fields import Field, Outcome
from cuco_tui.widgets.footer import Hints, KeyBar
from cuco_tui.widgets.rows import Rows
from engine.errors import CucoError


class Dialog(QuietScreen[str | None], ModalScreen[str | None]):
    """Its result is what to tell the person."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "close")]

    def __init__(self, title: str, hints: Hints, leaving: str = "cancel") -> None:
        super().__init__()
        self._heading, self._keys = title, KeyBar(hints, (("esc", leaving),))
        self.outcome = Outcome()

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = one_line(self._heading)
            yield from self.body()
            yield self.outcome
            yield self._keys

    def render_lines(self, crop: Region) -> list[Strip]:
        """The screen beneath, as it is. Textual would restyle all of it, to tint it."""
        stack = self.app.screen_stack  # it has left that if it is closing
        beneath = stack[stack.index(self) - 1]._compositor.render_strips() if self in stack else []
        rows = (beneath[y] if y < len(beneath) else Strip.blank(0) for y in crop.line_range)
        return [each.crop_extend(crop.x, crop.right, None) for each in rows]

    def on_grid_moved(self) -> None:
        self.outcome.update("")

    def action_close(self) -> None:
        self.dismiss(None)

    async def submit(self, view: SessionView, action: Action) -> None:
        """If it is refused, the dialog stays open with all that was typed."""
        if self.is_current:  # a second Enter may have been on its way
            try:
                self.dismiss(await view.act(action))
            except CucoError as error:
                self.outcome.complain(error)


class Form(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "submit", priority=True),
        Binding("down", "app.focus_next"),
        Binding("up", "app.focus_previous"),
    ]
    AUTO_FOCUS = "Typed"

    def __init__(
        self, view: SessionView, title: str, intro: str, fields: Sequence[Field], action: Action
    ) -> None:
        """`action` reads the fields."""
        moving = [("↑↓", "field")] if len(fields) > 1 else []
        super().__init__(title, [("enter", title.split()[0].lower()), *moving])
        self._view, self._intro, self._fields, self._action = view, intro, fields, action

    def body(self) -> ComposeResult:
        yield Static(one_line(self._intro, theme.MUTED), classes="intro")
        yield from self._fields

    def action_submit(self) -> None:
        self.call_later(self.submit, self._view, self._action)


class Item(NamedTuple):
    key: str
    label: str
    detail: str
    run: Callable[[], object]


class _Items(Rows[Item]):
    def key_of(self, row: Item) -> Hashable:
        return row.label

    def draw_row(self, row: Item, width: int) -> Text:
        room = min(30, max(len(each.label) for each in self.rows))
        label, detail = one_line(f" {row.label:{room}}  "), one_line(row.detail, theme.MUTED)
        return Text.assemble((f"{row.key:1}", theme.KEY), label, detail)


class Menu(Dialog):
    def __init__(self, title: str, items: Sequence[Item], first: int = 0) -> None:
        super().__init__(title, (("enter", "choose"), ("j k", "move")))
        self._items, self._first, self._list = items, first, _Items()

    def body(self) -> ComposeResult:
        self._list.styles.height = min(len(self._items), 16)
        yield self._list

    def on_mount(self) -> None:
        self._list.show(self._items)
        self._list.place(self._first)

    def on_key(self, event: events.Key) -> None:
        named = (each for each in self._items if each.key == event.key)
        if item := self._list.current if event.key == "enter" else next(named, None):
            event.stop()
            self.dismiss(None)
            self.app.call_later(item.run)
