"""Help: the keys, the marks, the header's words and the design space."""

from collections.abc import Iterable, Iterator

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult

from cuco_tui import describe, glossary, theme
from cuco_tui.keyboard import keys
from cuco_tui.pages.base import Page
from cuco_tui.widgets.footer import Hints
from cuco_tui.widgets.lines import Document
from engine.session.records import Candidate

_TWO_COLUMNS = 150


class HelpPage(Page):
    _is_wide: bool | None = None

    @property
    def selected(self) -> Candidate | None:
        """None is in sight, so no key may act on one."""
        return None

    def body(self) -> ComposeResult:
        page = Document()
        page.border_title = "Help"
        yield page

    def hints(self) -> Hints:
        return ("j k", "scroll"), ("G", "the end, where the dimensions are")

    def reload(self) -> None:
        if (is_wide := self.app.size.width >= _TWO_COLUMNS) != self._is_wide:
            self._is_wide, left, right = is_wide, Group(*_keys()), Group(*_words())
            both = Table.grid(padding=(0, 4))
            both.add_row(left, right)
            self.query_one(Document).show(both if is_wide else Group(left, right))

    def on_resize(self) -> None:
        self.reload()


def _keys() -> Iterator[RenderableType]:
    for title, group in (("Steer", keys.STEER), ("Look", keys.LOOK), ("Engine", keys.ENGINE)):
        yield _section(title, ((Text(each.shown, theme.KEY), each.meaning) for each in group))
    yield _section("Move", ((Text(key, theme.KEY), meaning) for key, meaning in keys.MOVE))


def _words() -> Iterator[RenderableType]:
    marks = [(Text(describe.CHAMPION, theme.BEST), "the champion: the best branch points at it")]
    marks.append(
        (Text(describe.DRAFT, theme.CYAN), "a model is stating its directive, or writing its code")
    )
    marks.append((Text(describe.BY_MODEL, theme.MUTED), "after a directive: its code is a model's"))
    for status, meaning in glossary.STATUSES.items():
        sign, colour = describe.MARKS[status]
        marks.append((Text(sign, theme.NAMED[colour]), meaning))
    yield _section("Marks", marks)
    yield _section("Words", ((Text(word), meaning) for word, meaning in glossary.WORDS.items()))
    for name, values in glossary.VALUES.items():
        rows = [(Text(str(value), theme.CYAN), meaning) for value, meaning in values.items()]
        rows = [(Text("2 to 64", theme.CYAN), rows[0][1])] if name == "chunks" else rows
        yield _section(f"{name}: {glossary.DIMENSIONS[name]}", rows)


def _section(title: str, rows: Iterable[tuple[Text, str]]) -> RenderableType:
    table = Table.grid()
    table.add_column(width=17, no_wrap=True)
    table.add_column()
    for word, meaning in rows:
        table.add_row(Text("  ") + word, Text(meaning))
    return Group(Text(title, theme.BEST), table, Text())
