"""What code that cannot be followed may do to the host's variables."""

from collections.abc import Iterator

from engine.fastpath.read import calls, syntax
from engine.fastpath.read.calls import Kind
from engine.fastpath.read.syntax import part
from engine.fastpath.read.trace import Trace
from engine.fastpath.read.values import Event, Expr, Variable, pointee, variable_of

_LAUNCHERS = ("cudaLaunchKernel", "cudaLaunchCooperativeKernel")


def receiver_of(call: Expr) -> Variable | None:
    function = part(call.node, "function")
    if function and function.type == "field_expression" and (own := part(function, "argument")):
        return (variable_of if syntax.operator(function) == "." else pointee)(call.at(own))
    return None


def call_outside(trace: Trace, call: Expr, given: list[Expr]) -> None:
    """Records a call of something that the source does not define."""
    name, this = syntax.callee(call.node), receiver_of(call)
    kind, roles = calls.classify(name)
    named: dict[str, list[Expr]] = {}
    for argument, own in zip(given, roles, strict=False):
        for role in own:
            named.setdefault(role, []).append(argument)
    if this and this.is_context and name in calls.HARNESS_ALLOCATORS:
        kind, name = Kind.ALLOCATE, f"context.{name}"
    elif name in _LAUNCHERS and len(given) == 6:
        kind, name = Kind.LAUNCH, str(given[0].bare()).lstrip("&").partition("<")[0]
        named = {"grid": given[1:2], "block": given[2:3], "packed": given[3:4], "stream": given[5:]}
    event = call.frame.results[call.node] = trace.add_event(kind, name, call, named)
    if this and this.is_array:
        for each in given:
            trace.assign(this.member("[]"), each)
    for target in _written_by(event, given):
        trace.assign(target, event)


def _written_by(event: Event, given: list[Expr]) -> Iterator[Variable | None]:
    if event.kind in (Kind.ALLOCATE, Kind.CONNECT, Kind.STREAM):
        yield pointee(event["pointer"] or event["comm"] or event["stream"])
    elif event.kind in (Kind.COPY, Kind.OTHER) and not calls.PURE.fullmatch(event.name):
        for argument in given[:1] if event.kind is Kind.COPY else given:
            yield from exposed_by(argument)
            # It may take a reference. Only a variable without a value is likely to be for that.
            own = variable_of(argument)
            is_empty = own and own.declarator and all(each.is_blank for each in own.assignments)
            if is_empty and not event.name.startswith(calls.LIBRARY):
                yield own


def exposed_by(pointer: Expr, depth: int = 0) -> Iterator[Variable]:
    """The host variables and elements that may be written through a pointer."""
    pointer = pointer.bare()
    node, variable = pointer.node, variable_of(pointer)
    if node.type == "pointer_expression" and syntax.operator(node) == "&":
        yield from filter(None, [pointee(pointer)])
    elif variable and variable.is_array:
        yield variable.member("[]")
    elif variable and (variable.is_pointer or variable.type == "auto"):
        values = (each.value for each in variable.assignments if depth < 4)
        for value in [each for each in values if isinstance(each, Expr)]:
            yield from exposed_by(value, depth + 1)
    elif (container := receiver_of(pointer)) and syntax.callee(node) in ("data", "begin"):
        yield container.member("[]")
    elif node.type in ("binary_expression", "conditional_expression"):
        for each in syntax.parts(node):
            yield from exposed_by(pointer.at(each), depth)
