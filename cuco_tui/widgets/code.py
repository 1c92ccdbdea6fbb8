"""Lines of CUDA, coloured one at a time so that only those in sight cost anything."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import cache, lru_cache
from itertools import zip_longest
from typing import TYPE_CHECKING, NamedTuple

from pygments.token import Token
from rich.text import Text

from cuco_tui import theme
from cuco_tui.text import one_line

if TYPE_CHECKING:
    from pygments.lexer import Lexer

_CONTEXT = 3
_MOST_COLOURED = 400  # characters; the lexer's patterns are slow on very long lines
_MOST_MATCHED = 3000  # lines; difflib is quadratic
_COMMENT = f"italic {theme.MUTED}"
_STYLES = {
    Token.Comment.Preproc: theme.MAGENTA,
    Token.Comment.PreprocFile: theme.GREEN,
    Token.Comment: _COMMENT,
    Token.Keyword.Type: theme.CYAN,
    Token.Keyword: theme.MAGENTA,
    Token.Name.Builtin: theme.CYAN,
    Token.Name.Function: theme.BLUE,
    Token.Name.Class: theme.YELLOW,
    Token.String: theme.GREEN,
    Token.Number: theme.ORANGE,
}
_LIBRARY_NAMES = re.compile(r"\b(?:nccl|cuda|cublas)[A-Z]\w*")
_COMMENTS_AND_STRINGS = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"', re.DOTALL)


class Line(NamedTuple):
    number: int
    text: str
    in_comment: bool  # it begins inside one
    sign: str = " "
    other: str = ""  # the line that it replaces, or that replaces it


class Pair(NamedTuple):
    """A row of a side-by-side diff."""

    old: Line | None
    new: Line | None


@lru_cache(8)  # siblings share a parent
def split(source: str) -> list[Line]:
    inside: set[int] = set()
    for match in _COMMENTS_AND_STRINGS.finditer(source) if "/*" in source else ():
        if count := match[0].count("\n"):
            first = source.count("\n", 0, match.start()) + 2
            inside.update(range(first, first + count))
    lines = source.replace("\r\n", "\n").removesuffix("\n").split("\n")
    return [Line(number, text, number in inside) for number, text in enumerate(lines, 1)]


def compare(before: list[Line], after: list[Line]) -> list[list[Pair] | int]:
    """Runs of rows. A number stands for so many unchanged lines that are left out."""
    runs: list[list[Pair] | int] = []
    changes = _changes([each.text for each in before], [each.text for each in after])
    for index, (kind, a, b, c, d) in enumerate(changes):
        if kind == "equal":
            same = list(map(Pair, before[a:b], after[c:d]))
            head, tail = _CONTEXT * (index > 0), _CONTEXT * (index < len(changes) - 1)
            hidden = len(same) - head - tail
            gap = [hidden] * (index > 0 or not tail)  # at the top, the line numbers say as much
            runs += [same[:head], *gap, same[len(same) - tail :]] if hidden > 1 else [same]
        else:
            runs.append([_facing(*lines) for lines in zip_longest(before[a:b], after[c:d])])
    return runs


def _facing(old: Line | None, new: Line | None) -> Pair:
    return Pair(
        old and old._replace(sign="-", other=new.text if new else ""),
        new and new._replace(sign="+", other=old.text if old else ""),
    )


def changed_part(line: Line) -> tuple[int, int]:
    """Where it differs from its other line as drawn, unless the two have little in common."""
    text, other = one_line(line.text).plain, one_line(line.other).plain
    head = _in_common(text, other)
    tail = _in_common(text[head:][::-1], other[head:][::-1])
    is_akin = len(text[:head].lstrip()) + tail >= max(len(text.strip()), len(other.strip())) / 3
    return (head, len(text) - tail) if is_akin else (0, 0)


def _changes(old: list[str], new: list[str]) -> list[tuple[str, int, int, int, int]]:
    head = _in_common(old, new)
    tail = _in_common(old[head:][::-1], new[head:][::-1])
    a, b = len(old) - tail, len(new) - tail
    middle: list[tuple[str, int, int, int, int]] = [("replace", head, a, head, b)]
    if max(a, b) - head <= _MOST_MATCHED:
        found = SequenceMatcher(None, old[head:a], new[head:b]).get_opcodes()
        middle = [(kind, i + head, j + head, k + head, m + head) for kind, i, j, k, m in found]
    every = [("equal", 0, head, 0, head), *middle, ("equal", a, len(old), b, len(new))]
    return [each for each in every if each[1] < each[2] or each[3] < each[4]]


def _in_common(old: Sequence[str], new: Sequence[str]) -> int:
    differing = (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))


@lru_cache(4096)
def coloured(line: str, in_comment: bool) -> Text:
    """Copy it before changing it."""
    text = one_line(line)
    start = 0
    if in_comment:
        start = text.plain.find("*/") + 2 if "*/" in text.plain else len(text)
        text.stylize(_COMMENT, 0, start)
    text.highlight_regex(_LIBRARY_NAMES, theme.BLUE)
    for at, token, word in _lexer().get_tokens_unprocessed(f"{text.plain[start:_MOST_COLOURED]}\n"):
        if style := next(
            (style for kind, style in _STYLES.items() if token[: len(kind)] == kind), None
        ):
            text.stylize(style, start + at, start + at + len(word))
    return text


@cache
def _lexer() -> "Lexer":
    from pygments.lexers.c_like import CudaLexer

    return CudaLexer()  # type: ignore[no-untyped-call]
