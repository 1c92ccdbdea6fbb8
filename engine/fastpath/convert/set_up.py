"""The first stage: symmetric memory, windows and a device communicator."""

from engine.fastpath.convert import rules
from engine.fastpath.convert.edits import Edits
from engine.fastpath.convert.spelling import Speller, grouped
from engine.fastpath.convert.uniform import sizes_of
from engine.fastpath.places import Places, endings_of, method_of
from engine.fastpath.read import syntax
from engine.fastpath.read.buffers import Untraced, buffers_of, held_by, is_harness_buffer
from engine.fastpath.read.calls import Kind
from engine.fastpath.read.flow import Flow
from engine.fastpath.read.syntax import part, parts, text
from engine.fastpath.read.values import Event, Variable
from engine.fastpath.refusal import NoRuleError

NAMESPACE = "device_comm"
FABRIC = "fabric"


def swap_allocator(flow: Flow, edits: Edits) -> set[Kind]:
    """Returns which of allocating and freeing it has replaced."""
    swapped = _sharing_calls(
        flow, [each for each in flow.communicated if each.name == "cudaMalloc"]
    )
    for each in swapped:
        rules.check_editable(each)
        function = part(each.where.node, "function")
        if each.name not in ("cudaMalloc", "cudaFree") or not function:
            raise NoRuleError(f"{each.name} shares its buffers with a collective's", each.line)
        edits.replace(function, f"{NAMESPACE}::symmetric_{each.name.removeprefix('cuda').lower()}")
    return {each.kind for each in swapped}


def _sharing_calls(flow: Flow, allocations: list[Event]) -> list[Event]:
    """A helper that allocates or frees one of them changes for all of its buffers."""
    found = list(allocations)
    frees = {each: buffers_of(each["pointer"]) for each in flow.trace.of(Kind.FREE)}
    for free, buffers in frees.items() if allocations else ():
        if any(isinstance(each, Untraced) for each in buffers):
            raise NoRuleError(f"what {free.name}({free['pointer']}) frees is not known", free.line)
    for event in found:
        same = [e for e in flow.trace.of(event.kind) if e.where.node == event.where.node]
        freeing = [free for free, buffers in frees.items() if event in buffers]
        freed = [each for each in frees.get(event, []) if isinstance(each, Event)]
        found += [each for each in dict.fromkeys(same + freeing + freed) if each not in found]
    return found


def add_set_up(flow: Flow, places: Places, edits: Edits, reduced: list[Event]) -> None:
    """`reduced` are the allocations for which peers' parts need room."""
    at = places.set_up
    edge = at.node.start_byte if places.begins_body else at.node.end_byte
    speller = Speller(at.frame, edge + 1, places.time)
    lines = [] if places.keeper else [f"{NAMESPACE}::Fabric {FABRIC};"]
    windows = {each: _window(flow, speller, each) for each in flow.communicated}
    lines += [f"{FABRIC}.expose({data}, {size});" for data, size in windows.values()]
    lines += dict.fromkeys(f"{FABRIC}.reserve_inbox({windows[each][1]});" for each in reduced)
    lines.append(f"{FABRIC}.connect({_communicator(flow, speller)});")
    holder = at.node if places.begins_body else at.node.parent
    assert holder
    edits.insert(holder, None if places.begins_body else at.node, lines, "the set-up")
    is_from_outside = _add_teardown(flow, places, edits)
    if places.keeper:
        _add_member(flow, places.keeper, edits, is_from_outside)


def _window(flow: Flow, speller: Speller, allocation: Event) -> tuple[str, str]:
    found = speller.find(lambda each: held_by(each, speller.time) is allocation)
    if not found:
        reason = f"no variable holds {flow.name(allocation)} where the windows are registered"
        raise NoRuleError(reason, allocation.line)
    path, variable = found
    given = [each.value for each in variable.assignments if each.time < speller.time]
    if is_harness_buffer(variable) and given == [allocation.where]:
        return f"{path}.data", f"{path}.bytes()"
    factors = [speller.value(each, allocation.time) for each in sizes_of(allocation)]
    if allocation.name.startswith("context."):
        types = syntax.template_arguments(part(allocation.where.node, "function"))
        sizes = [f"sizeof({speller.type(text(each), allocation.where)})" for each in types]
        factors = (sizes or [f"size_t({factors.pop(0)})"]) + [grouped(each) for each in factors]
    return path + ".data" * is_harness_buffer(variable), " * ".join(factors)


def _communicator(flow: Flow, speller: Speller) -> str:
    source = rules.communicator(flow)

    def holds_it(variable: Variable) -> bool:
        is_set = all(each.time < speller.time for each in variable.assignments)
        return is_set and rules.sources_of(variable) == {source}

    if not (found := speller.find(holds_it)):
        reason = "no variable holds the communicator where the windows are registered"
        raise NoRuleError(reason, flow.collectives[0].line)
    return found[0]


def _add_teardown(flow: Flow, places: Places, edits: Edits) -> bool:
    """Where it adds none, the destructor is in time. Returns whether it reaches into an object."""
    at, keeper = places.teardown, places.keeper
    first = next(iter(endings_of(flow)), None)
    if first and not keeper and _is_inside_the_step(flow, places, first):
        raise NoRuleError(f"{first.name} shares a statement with the last collective", first.line)
    if not at or not first or (keeper and not method_of(at, keeper) and keeper.end < first.time):
        return False
    prefix = ""
    if keeper and at.frame.this is not keeper:
        found = Speller(at.frame, at.node.start_byte, first.time).find(lambda each: each is keeper)
        if not found:
            raise NoRuleError(f"{first.name} comes before the windows can be closed", first.line)
        prefix = f"{found[0]}."
    is_body = at.node.parent is None or at.node.parent.type != "compound_statement"
    if is_body or any(at.holds(each.where) for each in flow.collectives):
        raise NoRuleError(f"{first.name} shares a statement with the last collective", first.line)
    assert at.node.parent
    earlier = [each for each in parts(at.node.parent) if each.end_byte <= at.node.start_byte]
    after = earlier[-1] if earlier else None
    edits.insert(at.node.parent, after, [f"{prefix}{FABRIC}.close();"], "the teardown")
    return bool(prefix)


def _is_inside_the_step(flow: Flow, places: Places, ending: Event) -> bool:
    at = places.set_up
    block = at.node if places.begins_body else at.node.parent
    statements = [at.at(each) for each in parts(block)]
    return any(e.holds(ending.where) and e.holds(flow.collectives[-1].where) for e in statements)


def _add_member(flow: Flow, keeper: Variable, edits: Edits, is_public: bool) -> None:
    """Last, so that it is destroyed before the members whose memory it exposes."""
    body = part(keeper.cls.node, "body") if keeper.cls else None
    assert body
    frames = [each.frame for one in flow.collectives for each in one.where.stack()]
    signatures = [each.function.signature for each in frames if each.function and each.this]
    is_const = any(text(e) == "const" for each in signatures for e in parts(each))
    member = f"{'mutable ' * is_const}{NAMESPACE}::Fabric {FABRIC};"
    after = parts(body)[-1] if parts(body) else None
    edits.insert(body, after, ["public:", member] if is_public else [member], "a new member")
