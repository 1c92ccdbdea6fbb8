"""Writes a value from one place in a program in the words of another."""

import re
from collections.abc import Callable, Iterator

from engine.fastpath.read import syntax
from engine.fastpath.read.syntax import part, parts, text
from engine.fastpath.read.values import Expr, Frame, Variable, pointee, variable_of
from engine.fastpath.refusal import NoRuleError
from engine.workload.blocks import decode

_DEEPEST = 3


class Speller:
    """For code that is inserted at `position` of the frame's function, and runs at `time`."""

    def __init__(self, frame: Frame, position: int, time: int) -> None:
        self._frame, self._position, self.time = frame, position, time
        self._paths: dict[Variable, str] = {}
        layer = list(self._in_scope())
        for _ in range(_DEEPEST + 1):
            layer = [(path, each) for path, each in layer if each not in self._paths]
            self._paths |= {each: path for path, each in reversed(layer)}
            layer = [member for path, each in layer for member in self._members(path, each)]

    def find(self, fits: Callable[[Variable], bool]) -> tuple[str, Variable] | None:
        return next(((path, each) for each, path in self._paths.items() if fits(each)), None)

    def value(self, expr: Expr, time: int) -> str:
        """An expression with the value that `expr` had at `time`."""
        node, result = expr.node, expr.frame.results.get(expr.node)
        if isinstance(result, Frame) and not self._means_the_same(result):
            return self._inlined(expr, result)
        if node.type in syntax.NAMES and text(node) in expr.frame.types:
            return self.type(text(node), expr)
        if node.type in (*syntax.NAMES, "field_expression") and (own := variable_of(expr)):
            is_foreign = own.owner and not own.owner.cls and not own.assignments
            if not (is_foreign and node.type == "field_expression"):
                return self._variable(own, expr, time)
        if node.type == "sizeof_expression":  # its operand's value does not matter
            return self._from_parts(expr, self.time)
        if node.type == "this":
            raise _out_of_reach(expr)
        return self._from_parts(expr, time)

    def type(self, name: str, at: Expr) -> str:
        there, here = at.frame, self._frame
        is_shared = there is here or (there.this and there.this is here.this)
        if name not in there.types or (is_shared and here.types.get(name) == there.types[name]):
            return name
        if not there.types[name]:
            raise _out_of_reach(at)
        return there.types[name]

    def _from_parts(self, expr: Expr, time: int) -> str:
        node, written, done = expr.node, "", expr.node.start_byte
        data = node.text or b""
        for child in parts(node):
            is_member = child == part(node, "field")
            written += decode(data[done - node.start_byte : child.start_byte - node.start_byte])
            written += text(child) if is_member else self.value(expr.at(child), time)
            done = child.end_byte
        rest = decode(data[done - node.start_byte :])
        return re.sub(r"\s*(//.*)?\n\s*", " ", written + rest)

    def _variable(self, variable: Variable, expr: Expr, time: int) -> str:
        is_changed = any(time < each.time <= self.time for each in variable.assignments)
        if variable in self._paths and not is_changed:
            return self._paths[variable]
        given = [each for each in variable.assignments if each.time < time]
        if len(given) != 1 or given[0].is_update or not isinstance(given[0].value, Expr):
            raise _out_of_reach(expr)
        value = given[0].value
        inner, source = self.value(value, given[0].time), variable_of(value)
        is_same = source is not None and source.type == variable.type
        if is_same or variable.type in ("auto", "") or variable.is_pointer:
            return grouped(inner)
        kind = self.type(variable.type, expr)
        return f"static_cast<{kind}>({inner})" if " " in kind else f"{kind}({inner})"

    def _means_the_same(self, called: Frame) -> bool:
        """A macro that names no local. Its arguments are spelled anew in any case."""
        if not called.is_macro or not called.call or not called.function:
            return False
        here, there = self._frame, called.call
        names = re.findall(r"\w+", text(part(called.function.node, "value")))
        own = {each.name for each in called.locals}
        found = {name: there.frame.lookup(name, there.node.end_byte) for name in set(names) - own}
        return all(
            each is here.lookup(name, self._position) and (not each or len(each.assignments) == 1)
            for name, each in found.items()
        )

    def _inlined(self, call: Expr, called: Frame) -> str:
        if len(called.returns) != 1 or not isinstance(value := called.returns[0].value, Expr):
            raise _out_of_reach(call)
        inner = self.value(value, called.returns[0].time)
        kind = syntax.brief(part(called.function.node, "type")) if called.function else ""
        return f"static_cast<{kind}>({inner})" if kind not in ("", "auto") else grouped(inner)

    def _in_scope(self) -> Iterator[tuple[str, Variable]]:
        frame: Frame | None = self._frame
        while frame:
            members = list(frame.this.cls.members) if frame.this and frame.this.cls else []
            for name in filter(None, [each.name for each in frame.locals] + members):
                if variable := self._frame.lookup(name, self._position):
                    yield name, variable
            frame = frame.outer.frame if frame.outer else None

    def _members(self, path: str, variable: Variable) -> Iterator[tuple[str, Variable]]:
        sign, given = ".", variable.assignments
        if variable.is_pointer and len(given) == 1 and isinstance(given[0].value, Expr):
            sign, variable = "->", pointee(given[0].value) or variable
        if variable.is_array or (variable.is_pointer and sign == "."):
            return
        if not (cls := variable.cls):
            if variable.is_context:
                yield f"{path}.comm", variable.member("comm")
            return
        is_inside = self._frame.function is not None and self._frame.function.owner == cls.name
        for name, member in cls.members.items():
            getter = name if member.is_public or is_inside else _getter(variable, name)
            if getter:
                yield f"{path}{sign}{getter}", variable.member(name)


def _getter(owner: Variable, member: str) -> str | None:
    for function in owner.unit.defined():
        is_open = owner.cls and function.owner == owner.cls.name and function.is_public
        is_plain = syntax.brief(function.body) == f"{{ return {member}; }}"
        if is_open and is_plain and not function.parameters and function.name.isidentifier():
            return f"{function.name}()"
    return None


def grouped(written: str) -> str:
    """In parentheses, unless it is a name, a number or a call."""
    flat = written
    while (shorter := re.sub(r"\([^()]*\)", "", flat)) != flat:
        flat = shorter
    return written if re.fullmatch(r"(\w|\.|->|::)*", flat) else f"({written})"


def _out_of_reach(expr: Expr) -> NoRuleError:
    return NoRuleError(f"`{expr}` is out of reach where the windows are registered", expr.line)
