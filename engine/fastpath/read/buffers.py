"""Which allocations a pointer may point into."""

import re
from collections import Counter
from dataclasses import dataclass

from engine.fastpath.read import syntax
from engine.fastpath.read.calls import Kind
from engine.fastpath.read.syntax import part, parts
from engine.fastpath.read.trace import Trace
from engine.fastpath.read.values import Event, Expr, Frame, Variable, pointee, variable_of

_NUMBER = re.compile(
    r"(std::)?(size_t|ptrdiff_t|u?int\d+_t)|(unsigned|long|short|int|float|double|bool|char)\b.*"
    r"|cudaStream_t|ncclComm_t|cudaEvent_t|dim3|cublas\w+"
)
_VIEWS = ("data", "row")  # of a cuco::Buffer


@dataclass(frozen=True)
class Untraced:
    """A pointer whose allocation is out of sight."""

    name: str


Buffer = Event | Untraced


def buffers_of(expr: Expr | None) -> list[Buffer]:
    return list(dict.fromkeys(_Search().expression(expr))) if expr else []


def values_of(variable: Variable, depth: int = 0) -> list["Expr | Event | Variable | None"]:
    """What it was given, and for a member also what copies of its whole object brought."""
    found: list[Expr | Event | Variable | None] = [each.value for each in variable.assignments]
    if not variable.owner or variable.name == "*" or depth > 8:
        return found
    for whole in values_of(variable.owner, depth + 1):
        source = variable_of(whole) if isinstance(whole, Expr) else whole
        if isinstance(source, Variable):
            found.append(source.member(variable.name))
        elif not (isinstance(whole, Expr) and syntax.is_null(whole.node)):
            found.append(None)
    return found


class _Search:
    def __init__(self) -> None:
        self._seen: set[Variable] = set()

    def expression(self, expr: Expr) -> list[Buffer]:
        expr = expr.bare()
        node, result = expr.node, expr.frame.results.get(expr.node)
        if syntax.is_null(node) or node.type.endswith(("_literal", "sizeof_expression")):
            return []
        if isinstance(result, Event) and result.kind is Kind.ALLOCATE:
            return [result]
        if isinstance(result, Frame) and result.is_certain:
            values = [each.value for each in result.returns]
            return self._all([each for each in values if isinstance(each, Expr)])
        if (inner := _operands(expr)) is not None:
            return self._all(inner)
        variable = variable_of(expr)
        return self._variable(variable, str(expr)) if variable else [Untraced(str(expr))]

    def _all(self, exprs: list[Expr]) -> list[Buffer]:
        return [buffer for each in exprs for buffer in self.expression(each)]

    def _variable(self, variable: Variable, name: str) -> list[Buffer]:
        if variable in self._seen or _is_number(variable):
            return []
        self._seen.add(variable)
        if variable.is_object:
            members = [each for each in variable.members.values() if each.owner is variable]
            declared = (
                [variable.member(each) for each in variable.cls.members] if variable.cls else []
            )
            return [b for each in members + declared for b in self._variable(each, each.name)]
        steps = {each.value for each in variable.assignments if each.is_update}
        values = [each for each in values_of(variable) if each not in steps]
        return [buffer for each in values or [None] for buffer in self._value(each, name)]

    def _value(self, value: Expr | Event | Variable | None, name: str) -> list[Buffer]:
        if isinstance(value, Expr):
            return self.expression(value)
        if isinstance(value, Variable):
            return self._variable(value, name)
        return [value] if value and value.kind is Kind.ALLOCATE else [Untraced(name)]


def _is_number(variable: Variable) -> bool:
    is_plain = not variable.is_pointer and not variable.is_array
    return is_plain and _NUMBER.fullmatch(variable.type) is not None


def _operands(expr: Expr) -> list[Expr] | None:
    """The parts of a compound expression that may carry its pointer."""
    node = expr.node
    function = part(node, "function")
    if viewed := _viewed(expr.at(function or node)):
        return [viewed]
    if node.type == "conditional_expression":
        return [expr.at(each) for each in parts(node)[1:]]
    if node.type == "initializer_list":
        return [expr.at(each) for each in parts(node) if not _is_arithmetic(expr.at(each))]
    if node.type == "binary_expression":
        left, right = (expr.at(each) for each in (parts(node)[0], parts(node)[-1]))
        is_reversed = syntax.operator(node) == "+" and _is_arithmetic(left)
        return [right if is_reversed else left] if syntax.operator(node) in "+-" else []
    if node.type == "pointer_expression" and syntax.operator(node) == "&":
        element = syntax.bare(parts(node)[0])
        return [expr.at(parts(element)[0])] if element.type == "subscript_expression" else None
    return None


def _is_arithmetic(expr: Expr) -> bool:
    node = syntax.bare(expr.node)
    if node.type == "binary_expression":
        return all(_is_arithmetic(expr.at(each)) for each in parts(node))
    variable = variable_of(expr)
    is_conversion = node.type == "call_expression" and _NUMBER.fullmatch(syntax.callee(node))
    is_constant = node.type in ("number_literal", "sizeof_expression")
    return bool(is_constant or is_conversion or (variable and _is_number(variable)))


def _viewed(expr: Expr) -> Expr | None:
    """`b` for `b.data` and `b.row`, where it is a cuco::Buffer."""
    owner = part(expr.node, "argument")
    if owner and expr.node.type == "field_expression" and syntax.last_name(expr.node) in _VIEWS:
        variable = variable_of(expr.at(owner))
        if variable and is_harness_buffer(variable):
            return expr.at(owner)
    return None


def is_harness_buffer(variable: Variable) -> bool:
    return variable.type.split("::")[-1] == "Buffer" and not variable.cls


def start_of(expr: Expr, before: int, depth: int = 0) -> Event | None:
    """The allocation at whose first byte a pointer surely points, at that time."""
    expr = expr.bare()
    result = expr.frame.results.get(expr.node)
    if isinstance(result, Event) and result.kind is Kind.ALLOCATE:
        return None if result["pointer"] else result  # cudaMalloc's result is only a status
    inner: Expr | Event | None = _viewed(expr) if syntax.last_name(expr.node) == "data" else None
    if isinstance(result, Frame) and result.is_certain and len(result.returns) == 1:
        inner = result.returns[0].value
    elif expr.node.type == "initializer_list" and parts(expr.node):
        inner = expr.at(parts(expr.node)[0])
    if isinstance(inner, Expr):
        return start_of(inner, before, depth + 1) if depth < 30 else None
    variable = variable_of(expr)
    return held_by(variable, before, depth + 1) if variable else None


def held_by(variable: Variable, before: int, depth: int = 0) -> Event | None:
    given = [each for each in variable.assignments if each.time < before]
    copies = variable.owner.assignments if variable.owner and depth < 30 else []
    if copies := [each for each in copies if each.time < before and variable.name != "*"]:
        whole = copies[0].value
        source = variable_of(whole) if isinstance(whole, Expr) else None
        is_only = source and len(copies) == 1 and not given and variable.name != "[]"
        return (
            held_by(source.member(variable.name), copies[0].time, depth + 1)
            if source and is_only
            else None
        )
    while given and isinstance(first := given[0].value, Expr) and syntax.is_null(first.node):
        given = given[1:]
    if len(given) != 1 or given[0].is_update or variable.name == "[]" or depth > 30:
        return None
    value = given[0].value
    if isinstance(value, Expr):
        return start_of(value, given[0].time, depth + 1)
    return value if value and value.kind is Kind.ALLOCATE else None


def name_buffers(trace: Trace) -> dict[Event, str]:
    """Each allocation is named after the longest-lived variable that holds it."""
    names: dict[Event, str] = {}
    members = [m for each in trace.variables for m in each.family() if m is not each]
    for variable in members + trace.variables:
        first = next((each.time for each in variable.assignments if not each.is_blank), None)
        if first is not None and (allocation := held_by(variable, first + 1)):
            names.setdefault(allocation, _label(variable))
    for each in trace.of(Kind.ALLOCATE):
        target = pointee(each["pointer"])
        names.setdefault(each, _label(target) if target else f"the buffer from line {each.line}")
    seen: Counter[str] = Counter()
    for each in trace.of(Kind.ALLOCATE):
        seen[name := names[each]] += 1
        names[each] = name if seen[name] == 1 else f"{name}#{seen[name]}"
    return names


def _label(variable: Variable) -> str:
    owner = variable.owner
    if not owner or not owner.name:
        return variable.name
    return _label(owner) + ("[]" if variable.name == "[]" else f".{variable.name}")
