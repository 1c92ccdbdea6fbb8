"""The second stage: every collective becomes a call of the generated class."""

from engine.fastpath.convert import datatypes, rules
from engine.fastpath.convert.edits import Edits
from engine.fastpath.convert.set_up import FABRIC, NAMESPACE
from engine.fastpath.places import Places
from engine.fastpath.read import calls, syntax
from engine.fastpath.read.calls import Kind
from engine.fastpath.read.flow import Flow
from engine.fastpath.read.syntax import part, text
from engine.fastpath.read.values import Event, Expr, Frame, Variable
from engine.fastpath.refusal import NoRuleError


def replace_collectives(flow: Flow, places: Places, edits: Edits) -> None:
    for visits in visits_by_call(flow):
        call = visits[0]
        given = {role: text(values[0].node) for role, values in call.roles.items()}
        if "op" in given:
            given["op"] = f"{NAMESPACE}::{datatypes.operation(visits)[0]}()"
        order = ("send", "recv", "count", "op", "root", "peer", "stream")
        if call.name == "ncclBcast" and _has_effects(call):
            raise NoRuleError("the buffer of ncclBcast would be evaluated twice", call.line)
        method = f"{FABRIC}.{rules.METHODS[call.name]}<{datatypes.element_type(visits)}>"
        edits.replace_call(
            call.where.node, method, [given[each] for each in order if each in given]
        )
    for each in flow.collectives + _replace_groups(flow, edits):
        _pass_down(flow, places, edits, each.where)


def visits_by_call(flow: Flow) -> list[list[Event]]:
    found: dict[int, list[Event]] = {}
    for each in flow.collectives:
        found.setdefault(each.where.node.id, []).append(each)
    return list(found.values())


def _has_effects(call: Event) -> bool:
    kinds = {each.type for each in syntax.descendants(call.arguments[0].node)}
    return bool(kinds & {"update_expression", "assignment_expression"})


def _replace_groups(flow: Flow, edits: Edits) -> list[Event]:
    """Collectives in a group simply run in order, and NCCL's group is left empty."""
    wanted = {each.group for each in flow.collectives if each.name in calls.POINT_TO_POINT}
    marks = flow.trace.of(Kind.GROUP_START, Kind.GROUP_END)
    own = [each for each in marks if each.group and each.group in wanted]
    for each in own:
        rules.check_editable(each)
        if any(other.where.node == each.where.node and other not in own for other in marks):
            raise NoRuleError(f"this {each.name} also serves a group without messages", each.line)
        edits.replace(each.where.node, f"{FABRIC}.{each.kind.name.lower()}()")
    for start in filter(None, wanted):
        if sum(1 if each.kind is Kind.GROUP_START else -1 for each in own if each.group is start):
            raise NoRuleError("the end of this group cannot be found", start.line)
    return own


def _is_member(frame: Frame, keeper: Variable | None) -> bool:
    owner = frame.function and frame.function.owner
    return (
        keeper is not None
        and frame.this is keeper
        and frame.unit.classes.get(owner or "") is keeper.cls
    )


def _pass_down(flow: Flow, places: Places, edits: Edits, at: Expr) -> None:
    """Gives each function between the fabric's home and `at` one more parameter."""
    frame, home = at.frame, places.set_up
    function = frame.function
    if frame is home.frame and not places.keeper:
        if at.node.start_byte < home.node.end_byte and not places.begins_body:
            raise NoRuleError("this lambda is defined before the set-up", at.line)
        return
    assert function
    if frame.is_lambda and frame.outer:
        if not text(part(function.node, "captures")).replace(" ", "").startswith(("[&]", "[&,")):
            raise NoRuleError("a lambda around a collective does not capture by reference", at.line)
        _pass_down(flow, places, edits, frame.outer)
    elif not _is_member(frame, places.keeper):
        listed = (
            frame.call
            and frame.call.node.type == "call_expression"
            and part(frame.call.node, "arguments")
        )
        is_special = not function.name.isidentifier() or function.name == function.owner
        if not frame.call or not listed or is_special:
            raise NoRuleError(f"{function.name} cannot be given another argument", at.line)
        alike = [
            e for e in flow.unit.prototypes if (e.name, e.owner) == (function.name, function.owner)
        ]
        for each in (function, *alike):
            parameters = part(each.signature, "parameters")
            if parameters and len(each.parameters) == len(function.parameters):
                edits.prepend(parameters, f"{NAMESPACE}::Fabric& {FABRIC}")
        edits.prepend(listed, FABRIC)
        _pass_down(flow, places, edits, frame.call)
