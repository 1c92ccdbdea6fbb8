"""A source as lines, between which others can be inserted without changing its meaning."""

import codecs
import re
from collections.abc import Iterable

from tree_sitter import Node

from engine.fastpath.read import syntax
from engine.fastpath.read.unit import Unit
from engine.workload.blocks import decode, encode

_TOKENS = ("comment", "raw_string_literal", "string_literal")
_COMMENT = re.compile(rb"//.*|/\*.*?\*/")


class Lines:
    """Lines count from 0, and a line's number also stands for the boundary above it."""

    def __init__(self, unit: Unit) -> None:
        self._data = unit.data
        self._bom = codecs.BOM_UTF8 if unit.data.startswith(codecs.BOM_UTF8) else b""
        self._lines: list[bytes] = re.findall(rb"[^\n]*\n|[^\n]+", unit.data[len(self._bom) :])
        self.newline = "\r\n" if unit.data.count(b"\r\n") * 2 > unit.data.count(b"\n") else "\n"
        ends = enumerate(self._lines, 1)
        self._sealed = {line for line, each in ends if each.rstrip(b"\r\n").endswith(b"\\")}
        for node in syntax.descendants(unit.root):
            if node.type in _TOKENS:
                self._sealed.update(range(node.start_point[0] + 1, node.end_point[0] + 1))

    def covering(self, node: Node, with_comments: bool = True) -> tuple[int, int]:
        """The whole lines that hold it, and the comment above them."""
        first, (row, column) = node.start_point[0], node.end_point
        end = row + (column > 0)
        while with_comments and first > 0 and self._lines[first - 1].lstrip().startswith(b"//"):
            first -= 1
        while first in self._sealed:
            first -= 1
        while end in self._sealed:
            end += 1
        return first, min(end, len(self._lines))

    def after(self, node: Node, is_opening: bool = False) -> int:
        """The boundary below it, or below its opening brace."""
        return self.covering(node.children[0] if is_opening else node)[1]

    def is_shared(self, node: Node) -> bool:
        """Other code stands on its first line or its last."""
        before = self._data[: node.start_byte].rpartition(b"\n")[2]
        after = self._data[node.end_byte :].partition(b"\n")[0]
        return bool(_COMMENT.sub(b"", before + after).strip(b" \t\r;"))

    def are_blank(self, first: int, end: int) -> bool:
        return not any(_COMMENT.sub(b"", each).strip() for each in self._lines[first:end])

    def indent_of(self, first: int, end: int) -> str:
        """For an empty range, the deeper of its neighbours'."""
        above = [each for each in self._lines[:first] if each.strip()][-1:]
        below = [each for each in self._lines[first:] if each.strip()][:1]
        lines = (
            below
            if end > first or not above or above[0].rstrip()[-1:] not in b";}"
            else above + below
        )
        return max((decode(each[: -len(each.lstrip())]) for each in lines), key=len, default="")

    def with_inserted(self, added: Iterable[tuple[int, str]]) -> str:
        lines, newline = list(self._lines), encode(self.newline)
        for line, text in reversed(list(added)):
            if line == len(self._lines) and lines and not lines[line - 1].endswith(b"\n"):
                lines[line - 1] += newline
            lines.insert(line, encode(text) + newline)
        return decode(self._bom + b"".join(lines))
