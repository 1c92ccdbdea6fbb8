"""A prompt or a reply: wrapped once, coloured only where in sight, and cheap to add to."""

import re
import textwrap
from enum import Enum
from typing import NamedTuple

from rich.cells import cell_len, chop_cells
from rich.text import Text

from cuco_tui import theme
from cuco_tui.text import one_line
from cuco_tui.widgets import code
from cuco_tui.widgets.lines import Lines

_MOST_CHARACTERS = 12_000  # of a line; a summary in JSON is all on one
_EDIT_MARK = re.compile(r"<{7} SEARCH|={7}\s*$|>{7} REPLACE")
_BLOCK_MARK = re.compile(r"\s*// EVOLVE-BLOCK-(START|END)")


class Kind(Enum):
    """Each value is a style."""

    WORDS = ""
    HEADING = theme.BEST
    FENCE = theme.FAINT
    EDIT_MARK = theme.ORANGE
    ADDED = theme.GREEN
    REMOVED = theme.RED
    CODE = theme.TEXT
    COMMENT = f"italic {theme.MUTED}"  # the rest of one that began on the row above


class Passage(NamedTuple):
    """One row of the screen."""

    text: str
    kind: Kind

    def draw(self) -> Text:
        if self.kind is Kind.CODE:
            return code.coloured(self.text, False).copy()
        return Text(self.text, self.kind.value)


class Prose:
    """When the text has only grown, its whole lines are not laid out again."""

    def __init__(self) -> None:
        self._start(0)

    def _start(self, width: int) -> None:
        self._width, self._settled = width, ""
        self._rows: list[Passage] = []
        self._language: str | None = None  # of the code that is open where `_settled` ends

    def rows(self, text: str, width: int) -> list[Passage]:
        if width < 1:
            return []
        if width != self._width or not text.startswith(self._settled):
            self._start(width)
        *whole, last = text[len(self._settled) :].split("\n")
        for line in whole:
            kind, self._language = _classify(line, self._language)
            self._rows += _wrap(line.removesuffix("\r"), kind, width)
        self._settled = text[: len(text) - len(last)]
        return self._rows + (_wrap(last, _classify(last, self._language)[0], width) if last else [])


def paragraph(text: str, width: int, style: str = "", indent: str = "") -> list[Text]:
    rows = Prose().rows(text, width - len(indent))
    return [Text(indent + each.text, style) for each in rows]


def _classify(line: str, language: str | None) -> tuple[Kind, str | None]:
    """Also the language of the code that is open after it. Edits need not be in a fence."""
    if line.lstrip().startswith("```"):
        return Kind.FENCE, line.strip(" `\r") if language in (None, "edit") else None
    if _EDIT_MARK.match(line):
        if language in (None, "edit"):
            language = {"<": "edit", ">": None}.get(line[0], language)
        return Kind.EDIT_MARK, language
    if language in (None, "edit") and (marker := _BLOCK_MARK.match(line)):
        return Kind.CODE, "edit" if marker[1] == "START" else None
    if language is None:
        return Kind.HEADING if re.match(r"#+ ", line) else Kind.WORDS, None
    signs = {"+": Kind.ADDED, "-": Kind.REMOVED} if language == "diff" else {}
    return signs.get(line[:1], Kind.CODE), language


def _wrap(line: str, kind: Kind, width: int) -> list[Passage]:
    safe = one_line(line, most=_MOST_CHARACTERS).plain
    if cell_len(safe) <= width:
        return [Passage(safe, kind)]
    depth = len(safe) - len(safe.lstrip(" ")) + 4 * (kind is Kind.CODE)
    indent, passages = " " * min(depth, width // 3), []
    for words in textwrap.wrap(safe, width, subsequent_indent=indent, break_on_hyphens=False):
        for row in [words] if words.isascii() else chop_cells(words, width):  # some are wide
            passages.append(Passage(row, kind))
            kind = Kind.COMMENT if kind is Kind.CODE and "//" in row else kind
    return passages


class Reader(Lines):
    """It follows a growing text's end, unless a person has scrolled away from that."""

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._prose = Prose()
        self._subject: object = None
        self._note, self._text, self._is_growing = Text(), "", False
        self._rows: list[Text | Passage] = []

    def show(self, subject: object, text: str, note: Text, is_growing: bool = False) -> None:
        """`note` goes above the text."""
        is_new = subject != self._subject
        if is_new or (text, note, is_growing) != (self._text, self._note, self._is_growing):
            self._subject, self._text, self._note = subject, text, note
            self._is_growing |= is_growing  # its last piece is followed too
            self.on_resize()
            self._is_growing = is_growing
        if is_new:
            self.jump(to_end=is_growing)

    def on_resize(self) -> None:
        note = paragraph(self._note.plain, self.columns, str(self._note.style))
        self._rows = [*note, *self._prose.rows(self._text, self.columns)]
        self.grow(len(self._rows), follows=self._is_growing)
        self.refresh()

    def draw(self, index: int) -> Text:
        row = self._rows[index]
        return row.copy() if isinstance(row, Text) else row.draw()
