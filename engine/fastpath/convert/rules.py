"""What must hold of a program before the rules may convert it. Each check raises NoRuleError."""

import re

from engine.fastpath.convert.uniform import is_uniform, sizes_of, uneven_branch
from engine.fastpath.places import Places, frees_of, is_reached
from engine.fastpath.read import calls, syntax
from engine.fastpath.read.buffers import Untraced, buffers_of, values_of
from engine.fastpath.read.calls import Kind
from engine.fastpath.read.flow import Flow
from engine.fastpath.read.values import Event, Expr, Variable, variable_of
from engine.fastpath.refusal import NoRuleError
from engine.space.directive import Backend
from engine.space.readback import backends_used
from engine.workload.blocks import decode

METHODS = {
    "ncclAllReduce": "all_reduce",
    "ncclReduceScatter": "reduce_scatter",
    "ncclAllGather": "all_gather",
    "ncclAlltoAll": "all_to_all",
    "ncclBroadcast": "broadcast",
    "ncclBcast": "broadcast",
    "ncclSend": "send",
    "ncclRecv": "recv",
}
# The buffers that peers reach at this rank's own offset.
_SYMMETRIC = {"ncclAllReduce": ("send", "recv"), "ncclReduceScatter": ("send",)}
_PLAIN = re.compile(r"cudaMalloc|ncclMemAlloc|context\.\w+")
_BEYOND = {
    r"cudaStreamBeginCapture\w*": "a graph would replay the counts that the signals go by",
    "ncclCommInitAll": "one thread drives several GPUs",
    "ncclComm(Window)?Register|ncclDevCommCreate": "the program registers memory of its own",
}


def check_program(flow: Flow) -> None:
    _check_scope(flow)
    for each in flow.collectives:
        _check_call(flow, each)
    _check_stream(flow)
    _check_branches(flow)
    for each in flow.communicated:
        _check_allocation(flow, each)
    for each in flow.collectives:
        _check_offsets(each)


def _check_scope(flow: Flow) -> None:
    used = backends_used(decode(flow.unit.data))
    for backend, line in used.items():
        if backend is not Backend.HOST:
            raise NoRuleError(f"the program already uses the {backend} backend", line)
    if not flow.collectives:
        raise NoRuleError("there is no collective that the rules can find", used.get(Backend.HOST))
    for gap in flow.trace.gaps:
        raise NoRuleError("recursion or depth keeps the calls from being followed", gap.line)
    for event in flow.trace.events:
        for pattern, reason in _BEYOND.items():
            if re.fullmatch(pattern, event.name):
                raise NoRuleError(f"with {event.name}, {reason}", event.line)


def check_editable(event: Event) -> None:
    for at in event.where.stack():
        function = at.frame.function
        if at.frame.is_macro:
            raise NoRuleError(f"{event.name} is inside the macro {at.frame.name}", event.line)
        if not at.frame.is_certain:
            raise NoRuleError(f"{at.frame.name} has several definitions or overloads", at.line)
        for node in syntax.descendants(function.node) if function else []:
            if node.is_error or node.type == "goto_statement":
                problem = "code that cannot be parsed" if node.is_error else "a goto"
                raise NoRuleError(f"{at.frame.name} has {problem}", syntax.line_of(node))


def _check_call(flow: Flow, call: Event) -> None:
    if call.name not in METHODS:
        raise NoRuleError(f"there is no rule for {call.name}", call.line)
    if not is_reached(flow, call):
        entry = "the workload" if flow.unit.harness else "main"
        raise NoRuleError(f"no plain chain of calls leads from {entry} to {call.name}", call.line)
    check_editable(call)
    if len(call.arguments) != len(calls.COLLECTIVES[call.name].split()):
        raise NoRuleError(f"the arguments of {call.name} cannot be told apart", call.line)
    for pointer in filter(None, (call["send"], call["recv"])):
        if any(isinstance(each, Untraced) for each in buffers_of(pointer)):
            raise NoRuleError(f"`{pointer}` cannot be traced to an allocation", call.line)


def _check_offsets(call: Event) -> None:
    """A message needs no such check, because its receiver says where it goes."""
    if call.name not in calls.POINT_TO_POINT:
        for pointer in filter(None, (call[each] for each in _SYMMETRIC.get(call.name, ("recv",)))):
            if not is_uniform(pointer):
                raise NoRuleError(f"`{pointer}` may be another place on each rank", call.line)
    if call.name == "ncclAlltoAll" and str(call["send"]) == str(call["recv"]):
        raise NoRuleError("an all-to-all in place would overwrite what it has to send", call.line)


def _check_stream(flow: Flow) -> None:
    first = flow.stream_of(flow.collectives[0])
    for each in flow.collectives:
        if (own := flow.stream_of(each)) != first or not _is_one_stream(own, each):
            raise NoRuleError("the collectives may run on more than one stream", each.line)


def _is_one_stream(stream: Event | str, user: Event) -> bool:
    if isinstance(stream, Event) or stream in ("default", "cudaStreamPerThread"):
        return True
    given = sources_of(variable_of(user["stream"]))
    return len(given) == 1 and all(isinstance(e, Variable) and not e.declarator for e in given)


def _check_branches(flow: Flow) -> None:
    """Ranks must meet in the same call, or for messages in groups that correspond."""
    uneven: dict[str, Event] = {}
    for each in flow.collectives:
        members = [other for other in flow.collectives if each.group and other.group is each.group]
        if each.name not in calls.POINT_TO_POINT:
            if any(other.name in calls.POINT_TO_POINT for other in members):
                raise NoRuleError("a group mixes collectives with sends and receives", each.line)
            if uneven_branch(each.guards) and uneven.setdefault(METHODS[each.name], each) != each:
                raise NoRuleError(f"ranks may reach {each.name} through different calls", each.line)
        elif each.group and uneven_branch(each.group.guards):
            is_alone = len(members) == 1 and each.loops == each.group.loops
            if not is_alone:
                raise NoRuleError("only some ranks may enter this group", each.group.line)


def _check_allocation(flow: Flow, allocation: Event) -> None:
    name, line = flow.name(allocation), allocation.line
    if not _PLAIN.fullmatch(allocation.name):
        raise NoRuleError(f"{name} comes from {allocation.name}, which gives no window", line)
    if not all(map(is_uniform, sizes_of(allocation))):
        raise NoRuleError(
            f"{name} may have another size on each rank, which a window may not", line
        )
    if allocation.time > flow.collectives[0].time:
        raise NoRuleError(f"{name} is allocated after the first collective", line)
    around = syntax.ancestors(allocation.where.node)
    is_optional = any(each.type.startswith("preproc_") for each in around)
    own = [g for g in allocation.guards if any(g not in e.guards for e in flow.collectives)]
    if is_optional or any(each.is_branch or each.is_loop for each in own):
        raise NoRuleError(f"{name} is allocated in a branch or a loop", line)
    for free in frees_of(flow, [allocation]):
        if free.time < flow.collectives[-1].time:
            raise NoRuleError(f"{name} is freed before the last collective", free.line)


def check_places(flow: Flow, places: Places) -> None:
    """Every rank sets up once, after all of the allocations and before any collective."""
    first, frame = flow.collectives[0], places.set_up.frame
    if places.time > first.time or any(each.time > places.time for each in flow.communicated):
        raise NoRuleError("no statement comes between allocating and communicating", first.line)
    if frame.function and sum(each.runs(frame.function) for each in flow.trace.frames) > 1:
        raise NoRuleError(f"{frame.name} would set up more than once", places.set_up.line)
    for start in flow.trace.of(Kind.GROUP_START):
        if (
            start.time
            < places.time
            < max(e.time for e in flow.trace.events if e.group is start.group)
        ):
            raise NoRuleError("the set-up would fall inside this group", start.line)
    if (
        places.keeper
        and places.keeper.cls
        and frame.function
        and frame.function.owner != places.keeper.cls.name
    ):
        raise NoRuleError("the set-up would be in a base class", places.set_up.line)
    shared = tuple(g for g in first.guards if all(g in each.guards for each in flow.communicated))
    if guard := uneven_branch(shared):
        raise NoRuleError("only some ranks may reach the set-up", guard.where.line)


def communicator(flow: Flow) -> Event | Variable:
    """The call that makes it, or the harness's own."""
    first = sources_of(variable_of(flow.collectives[0]["comm"]))
    for each in flow.collectives:
        own = sources_of(variable_of(each["comm"]))
        if own != first or len(own) != 1:
            raise NoRuleError("the collectives may use more than one communicator", each.line)
    source = first.pop()
    if isinstance(source, Event) and source.kind is Kind.CONNECT:
        if (rank := source["rank"]) and is_uniform(rank):
            raise NoRuleError("what depends on the rank cannot be told from the rest", source.line)
        return source
    if isinstance(source, Variable) and source.owner and source.owner.is_context:
        return source
    raise NoRuleError("the communicator is made out of sight", flow.collectives[0].line)


def sources_of(variable: Variable | None, depth: int = 0) -> set[Event | Variable | None]:
    """Where a handle's copies lead back to. None stands for what cannot be followed."""
    if variable is None or variable.name == "[]" or depth > 20:
        return {None}
    found: set[Event | Variable | None] = set()
    for value in values_of(variable):
        if isinstance(value, Event):
            found.add(value)
        elif not (isinstance(value, Expr) and syntax.is_null(value.node)):
            found |= sources_of(variable_of(value) if isinstance(value, Expr) else value, depth + 1)
    return found or {variable}
