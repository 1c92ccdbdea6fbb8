"""Whether every rank surely computes the same value. For a pointer, that is the same offset."""

import re

from engine.fastpath.read import calls, syntax
from engine.fastpath.read.buffers import is_harness_buffer, values_of
from engine.fastpath.read.calls import Kind
from engine.fastpath.read.syntax import part, parts
from engine.fastpath.read.values import (
    Assignment,
    Event,
    Expr,
    Frame,
    Guard,
    Variable,
    origin,
    variable_of,
)

_CONSTANTS = ("true", "false", "null", "sizeof_expression", "primitive_type", "type_descriptor")
_LOOKS_CONSTANT = re.compile(r"[A-Z][A-Z0-9_]*|k[A-Z]\w*|nccl[A-Z]\w*")
_AGREED = ("MPI_Init", "MPI_Init_thread", "ncclCommCount")
_AGREED_IN_WORLD = ("MPI_Comm_size", "MPI_Bcast")
_PURE_METHODS = ("shape", "row", "bytes")


def is_uniform(expr: Expr) -> bool:
    return _Proof().expression(expr)


def uneven_branch(guards: tuple[Guard, ...]) -> Guard | None:
    """One that some ranks may take and others not. Loops are trusted to keep collectives paired."""
    branches = (each for each in guards if each.is_branch)
    return next((each for each in branches if not all(map(is_uniform, each.conditions))), None)


def sizes_of(allocation: Event) -> list[Expr]:
    """The factors of its size."""
    given = allocation.arguments
    if allocation.name in ("context.input", "context.output"):
        return given[1:2]
    return given if allocation.name.startswith("context.") else allocation.roles.get("bytes", [])


class _Proof:
    """A variable that depends on itself, as a counter does, is taken on trust the second time."""

    def __init__(self) -> None:
        self._assumed: set[Variable | Guard] = set()

    def expression(self, expr: Expr) -> bool:
        expr = expr.bare()
        node, result = expr.node, expr.frame.results.get(expr.node)
        if node.type in _CONSTANTS or node.type.endswith("_literal"):
            return True
        if isinstance(result, Frame):
            own = (self._assigned(each, result) for each in result.returns)
            return result.is_certain and bool(result.returns) and all(own)
        if isinstance(result, Event):
            return self._call(result)
        if node.type in (*syntax.NAMES, "qualified_identifier", "field_expression"):
            return self._named(expr)
        if node.type == "pointer_expression" and syntax.operator(node) == "&":
            element = syntax.bare(parts(node)[0])
            return element.type == "subscript_expression" and self._parts(expr.at(element))
        if node.type in ("subscript_expression", "pointer_expression"):
            indices = parts(part(node, "indices"))
            return self._variable(variable_of(expr)) and self._all([expr.at(e) for e in indices])
        return node.type not in ("call_expression", "ERROR") and self._parts(expr)

    def _all(self, exprs: list[Expr]) -> bool:
        return all(self.expression(each) for each in exprs)

    def _parts(self, expr: Expr) -> bool:
        return self._all([expr.at(each) for each in parts(expr.node)])

    def _call(self, call: Event) -> bool:
        if call.kind is Kind.ALLOCATE:
            return self._all(sizes_of(call))
        owner = part(part(call.where.node, "function"), "argument")
        if owner and call.name in _PURE_METHODS:
            is_shape = call.name == "shape"
            return (is_shape or self.expression(call.where.at(owner))) and self._all(call.arguments)
        return not owner and bool(calls.PURE.fullmatch(call.name)) and self._all(call.arguments)

    def _named(self, expr: Expr) -> bool:
        name, variable = syntax.last_name(expr.node), variable_of(expr)
        if not variable:
            is_known = name in expr.frame.unit.constants or expr.frame.types.get(name, "").isdigit()
            is_outside = name not in expr.frame.types and _LOOKS_CONSTANT.fullmatch(name)
            return bool(is_known or is_outside)
        if variable.owner and variable.owner.is_context:
            return name == "ranks"
        if variable.owner and is_harness_buffer(variable.owner):
            return self._variable(variable.owner)
        return self._variable(variable)

    def _variable(self, variable: Variable | None) -> bool:
        if variable is None:
            return False
        if variable in self._assumed or variable.is_from_command_line:
            return True
        self._assumed.add(variable)
        whole: Variable | None = variable
        while whole:
            for each in whole.assignments:
                is_memory = isinstance(each.value, Event) and each.value.kind is Kind.ALLOCATE
                own = [guard for guard in each.guards if guard not in whole.guards]
                if not is_memory and not all(map(self._guard, own)):
                    return False
            whole = whole.owner
        values = values_of(variable)
        return bool(values) and all(map(self._value, values))

    def _assigned(self, result: Assignment, callee: Frame) -> bool:
        own = [each for each in result.guards if each.where.frame is callee]
        return all(map(self._guard, own)) and self._value(result.value)

    def _guard(self, guard: Guard) -> bool:
        if guard in self._assumed:
            return True
        self._assumed.add(guard)
        return self._all(guard.conditions)

    def _value(self, value: Expr | Event | Variable | None) -> bool:
        if isinstance(value, Expr):
            return self.expression(value)
        if not isinstance(value, Event):
            return self._variable(value)
        if value.name == "sscanf":
            return self._all(value.arguments[:1])
        if value.name in _AGREED_IN_WORLD:
            return any(str(origin(each)) == "MPI_COMM_WORLD" for each in value.arguments)
        return value.name in _AGREED or (value.kind is Kind.ALLOCATE and self._call(value))
