"""Changes to a source that has blocks, each of which must fall inside one."""

import re
from collections.abc import Sequence

from tree_sitter import Node

from engine.fastpath.lines import Lines
from engine.fastpath.mark import HELPERS_BLOCK
from engine.fastpath.read import syntax
from engine.fastpath.read.unit import Unit
from engine.fastpath.refusal import NoRuleError
from engine.workload.blocks import decode, encode, find_blocks

_COLUMNS = 100

_MAKE_ROOM = "add one, or remove all markers and let `cuco init FILE --mark` place them"


class Edits:
    """Offsets are in bytes, as the syntax tree's are."""

    def __init__(self, unit: Unit) -> None:
        self._unit, self._data, self._newline = unit, unit.data, Lines(unit).newline
        source = decode(unit.data)
        self._blocks = [
            (each.name, len(encode(source[: each.start])), len(encode(source[: each.end])))
            for each in find_blocks(source)
        ]
        self._changes: dict[tuple[int, int], str] = {}
        first = re.search(rb"\{\r?\n([ \t]{2,}|\t)\S", unit.data)
        self._tab = decode(first[1]) if first else "  "

    def applied(self) -> str:
        data = self._data
        for (start, end), text in sorted(self._changes.items(), reverse=True):
            data = data[:start] + encode(text.replace("\n", self._newline)) + data[end:]
        return decode(data)

    def replace(self, node: Node, text: str) -> None:
        self._change(node.start_byte, node.end_byte, text.replace("\r\n", "\n"), "this call")

    def replace_call(self, call: Node, function: str, arguments: Sequence[str]) -> None:
        """Arguments that do not fit the line go on under the first."""
        before = self._line_before(call.start_byte)
        indent = "".join(each if each == "\t" else " " for each in before) + " " * len(
            f"{function}("
        )
        lines = [f"{function}({arguments[0]}"]
        for each in arguments[1:]:
            width = len(lines[-1]) + len(each) + (len(before) if len(lines) == 1 else 0)
            if width + len(", ));") > _COLUMNS:
                lines[-1:] = [f"{lines[-1]},", indent + each]
            else:
                lines[-1] += f", {each}"
        self.replace(call, "\n".join(lines) + ")")

    def prepend(self, listed: Node, item: str) -> None:
        """To a list of parameters or arguments."""
        if syntax.brief(listed) in ("()", "(void)", "( )"):
            self._change(listed.start_byte, listed.end_byte, f"({item})", "one more argument")
        else:
            at = syntax.parts(listed)[0].start_byte
            self._change(at, at, f"{item}, ", "one more argument")

    def insert(self, holder: Node, after: Node | None, lines: Sequence[str], what: str) -> None:
        """Between the braces of `holder`, following one of its children or else first."""
        children = syntax.parts(holder)
        following = [each for each in children if not after or each.start_byte >= after.end_byte]
        start = (after or holder.children[0]).end_byte
        start += len(self._data[start:]) - len(self._data[start:].lstrip(b";"))
        end = (following[0] if following else holder.children[-1]).start_byte
        neighbour = after or next(iter(following), None)
        outer = self._indent_at(holder.parent.start_byte if holder.parent else holder.start_byte)
        is_alone = neighbour and neighbour.start_point[0] > holder.start_point[0]
        indent = (
            self._indent_at(neighbour.start_byte) if neighbour and is_alone else outer + self._tab
        )
        labels = [each for each in children if each.type == "access_specifier"]
        label = self._indent_at(labels[0].start_byte) if labels else outer
        text = "".join(f"{label if each == 'public:' else indent}{each}\n" for each in lines)
        starts = [at + 1 for at in range(start, end) if self._data[at] == ord("\n")]
        between = (at for at in starts if not self._is_in_comment(at))
        if (at := next((each for each in between if self._fits(each, each)), None)) is not None:
            self._change(at, at, text, what)
        else:
            spaces = len(self._data[start:]) - len(self._data[start:].lstrip(b" "))
            self._change(start, start + spaces, f"\n{text}{indent if following else outer}", what)

    def insert_at_file_scope(self, text: str) -> int:
        """At the start of a block that comes before every other change. Returns where."""
        first = min(start for start, _ in self._changes)
        spanning = [(each.start_byte, each.end_byte) for each in syntax.parts(self._unit.root)]
        free = [
            (name == HELPERS_BLOCK, start)
            for name, start, _ in self._blocks
            if start <= first and not any(a < start < b for a, b in spanning)
        ]
        if not free:
            raise NoRuleError(
                f"the evolve blocks leave no room at file scope for helpers ({_MAKE_ROOM})"
            )
        is_own, at = max(free)
        self._changes[at, at] = text + ("" if is_own else "\n") + self._changes.get((at, at), "")
        return at

    def _change(self, start: int, end: int, text: str, what: str) -> None:
        if not self._fits(start, end):
            line = self._data.count(b"\n", 0, start) + 1
            raise NoRuleError(f"the evolve blocks leave no room for {what} ({_MAKE_ROOM})", line)
        earlier = self._changes.get((start, end), text)
        self._changes[start, end] = text if earlier == text else earlier + text

    def _fits(self, start: int, end: int) -> bool:
        return any(first <= start and end <= last for _, first, last in self._blocks)

    def _is_in_comment(self, at: int) -> bool:
        node = self._unit.root.descendant_for_byte_range(at, at)
        return node is not None and node.type == "comment" and node.start_byte < at

    def _line_before(self, at: int) -> str:
        return decode(self._data[:at].rpartition(b"\n")[2])

    def _indent_at(self, at: int) -> str:
        before = self._line_before(at)
        return before[: len(before) - len(before.lstrip())]
