"""Help: the keys, the marks, the header's words and the design space."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult

from cuco_tui import describe, glossary, layout, theme
from cuco_tui.keyboard import keys
from cuco_tui.pages.base import Page
from cuco_tui.widgets import cells
from cuco_tui.widgets.footer import Hints
from cuco_tui.widgets.lines import Lines
from cuco_tui.widgets.matching import has_words

_TWO_COLUMNS, _GAP, _MARGIN = 140, 4, 17  # columns


class Term(NamedTuple):
    word: str
    style: str
    meaning: str


Section = tuple[str, Iterable[Term]]


class Help(Lines):
    query_text = ""
    _laid_out_for: object = None
    _rows: Sequence[tuple[Text, ...]] = ()

    def on_resize(self) -> None:
        width, words = self.columns, self.query_text.lower().split()
        if not width or (width, words) == self._laid_out_for:
            return
        self._laid_out_for, columns = (width, words), [[*_keys(), *_words()]]
        if width >= _TWO_COLUMNS and not words:
            width, columns = (width - _GAP) // 2, [list(_keys()), list(_words())]
        drawn = (_column(each, words, width) for each in columns)
        self._rows = list(zip_longest(*drawn, fillvalue=Text()))
        self._rows = self._rows or [(Text("Nothing matches.", theme.MUTED),)]
        self.set_length(len(self._rows))
        self.refresh()

    def draw(self, index: int) -> Text:
        *left, right = self._rows[index]
        half = (self.columns + _GAP) // 2
        return Text.assemble(*(layout.fit(each.copy(), half) for each in left), right)


class HelpPage(Page):
    CAN_FILTER = IS_ABOUT_NONE = True

    def body(self) -> ComposeResult:
        self._help = Help()
        self._help.border_title = "Help"
        yield self._help

    def hints(self) -> Hints:
        return ("j k", "scroll"), ("/", "look up a key, a mark, a word or a dimension")

    def reload(self) -> None:
        self._help.query_text = self.query_text
        self._help.on_resize()


def _keys() -> Iterator[Section]:
    for title, group in (("Steer", keys.STEER), ("Look", keys.LOOK), ("Engine", keys.ENGINE)):
        yield title, [Term(each.shown, theme.KEY, each.meaning) for each in group]
    yield "Move", [Term(key, theme.KEY, meaning) for key, meaning in keys.MOVE]


def _words() -> Iterator[Section]:
    marks = [
        Term(describe.CHAMPION, theme.BEST, "the champion: the best branch points at it"),
        Term(describe.DRAFT, theme.CYAN, "a model is stating its directive, or writing its code"),
        Term(describe.BY_MODEL, theme.MUTED, "after a directive: its code is a model's"),
    ]
    for status, meaning in glossary.STATUSES.items():
        sign, colour = describe.MARKS[status]
        marks.append(Term(sign, theme.NAMED[colour], meaning))
    yield "Marks", marks
    yield "Words", [Term(word, "", meaning) for word, meaning in glossary.WORDS.items()]
    for name, values in glossary.VALUES.items():
        terms = [_value(str(value), meaning) for value, meaning in values.items()]
        if name == "chunks":
            terms = [Term("2 to 64", theme.CYAN, f"{terms[0].meaning} (in a row: x4)")]
        yield f"{name}: {glossary.DIMENSIONS[name]}", terms


def _value(value: str, meaning: str) -> Term:
    short = ", ".join(cells.short_forms(value))
    return Term(value, theme.CYAN, f"{meaning} (in a row: {short})" if short else meaning)


def _column(sections: Iterable[Section], words: list[str], width: int) -> Iterator[Text]:
    for title, terms in sections:
        about = ((each, f"{title} {each.word} {each.meaning}") for each in terms)
        if found := [each for each, text in about if has_words(text, words)]:
            yield Text(title, theme.BEST)
            yield from (row for each in found for row in _rows(each, width))
            yield Text()


def _rows(term: Term, width: int) -> Iterator[Text]:
    room = max(10, width - _MARGIN)
    first, *rest = textwrap.wrap(term.meaning, room) if len(term.meaning) > room else [term.meaning]
    yield Text.assemble((f"  {term.word}".ljust(_MARGIN), term.style), first)
    yield from (Text(" " * _MARGIN + each) for each in rest)
