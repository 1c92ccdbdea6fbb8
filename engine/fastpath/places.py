"""Where a program can set up its device communication, keep it, and take it down."""

from collections.abc import Sequence
from dataclasses import dataclass

from tree_sitter import Node

from engine.fastpath.read import syntax
from engine.fastpath.read.buffers import buffers_of
from engine.fastpath.read.calls import Kind
from engine.fastpath.read.flow import Flow
from engine.fastpath.read.values import Event, Expr, Frame, Variable


@dataclass(frozen=True)
class Places:
    set_up: Expr  # the statement that set-up follows; or the body that it begins
    teardown: Expr | None  # the statement that teardown precedes
    keeper: Variable | None  # the object that gets new members, if locals will not do

    @property
    def time(self) -> int:
        """When the set-up runs."""
        return self.set_up.frame.times.get(self.set_up.node, 0)

    @property
    def begins_body(self) -> bool:
        return self.set_up.node.type == "compound_statement" and not is_statement(self.set_up.node)


def find_places(flow: Flow) -> Places | None:
    """The best guess. Whether a conversion can rely on it is for the rules to say."""
    reached = [each for each in flow.collectives if is_reached(flow, each)] or flow.collectives
    if not reached:
        return None
    if flow.unit.harness:
        return _in_harness(flow, flow.unit.harness[1])
    uses = [each.where for each in reached if _entry(each) is _entry(reached[0])]
    before = [*flow.communicated, *flow.trace.of(Kind.CONNECT)]
    before = [e for e in before if e.time < reached[0].time and _entry(e) is _entry(reached[0])]
    before.sort(key=lambda each: each.time)
    endings = endings_of(flow)
    return _in_object(flow, uses, before, endings) or _in_function(uses, before, endings)


def is_reached(flow: Flow, event: Event) -> bool:
    return _entry(event) in flow.trace.entries


def _entry(event: Event) -> Frame:
    return event.where.stack()[0].frame


def frees_of(flow: Flow, allocations: Sequence[Event]) -> list[Event]:
    frees = flow.trace.of(Kind.FREE)
    return [each for each in frees if set(buffers_of(each["pointer"])) & set(allocations)]


def endings_of(flow: Flow) -> list[Event]:
    """What takes memory or the communicator away, after the last collective."""
    found = frees_of(flow, flow.communicated) + flow.trace.of(Kind.DISCONNECT)
    last = max((each.time for each in flow.collectives if is_reached(flow, each)), default=0)
    return sorted((each for each in found if each.time > last), key=lambda each: each.time)


def _in_harness(flow: Flow, name: str) -> Places | None:
    cls = flow.unit.class_in(name)
    own = [each for each in flow.trace.entries if each.this and each.this.cls is cls]
    if not own or not own[0].function or not (body := own[0].function.body):
        return None
    first = flow.collectives[0].time
    last = [e for e in syntax.parts(body) if own[0].times.get(e, first) < first][-1:] or [body]
    endings = [each for each in endings_of(flow) if _entry(each) in own]
    return Places(Expr(last[0], own[0]), _outermost(endings[:1], own[0].this), own[0].this)


def _in_object(
    flow: Flow, uses: list[Expr], before: list[Event], endings: list[Event]
) -> Places | None:
    """An object that both allocates the buffers and communicates them."""
    for keeper in (each.frame.this for each in uses[0].stack() if each.frame.this):
        needed = [
            *uses,
            *(each.where for each in flow.communicated),
            *(e.where for e in before[-1:]),
        ]
        is_own = all(method_of(each, keeper) for each in needed)
        if is_own and (set_up := _outermost(before[-1:], keeper)):
            return Places(set_up, _outermost(endings[:1], keeper), keeper)
    return None


def method_of(expr: Expr, keeper: Variable | None) -> Expr | None:
    """Where the outermost of the object's methods is, on the way to `expr`."""
    return next((e for e in expr.stack() if e.frame.this is keeper and not e.frame.is_macro), None)


def _outermost(events: list[Event], keeper: Variable | None) -> Expr | None:
    for event in events:
        stack = event.where.stack()
        owning = (e for e in stack if any(each.variable is keeper for each in e.frame.locals))
        at = method_of(event.where, keeper) or next(owning, stack[0])
        if body := at.frame.function and at.frame.function.body:
            return at.at(child_holding(body, at.node) or (syntax.parts(body) or [body])[-1])
    return None


def _in_function(uses: list[Expr], before: list[Event], endings: list[Event]) -> Places | None:
    """The innermost block of statements that holds the allocations and every collective."""
    needed = uses + [each.where for each in before if each.kind is Kind.ALLOCATE]
    shared = [e for e in uses[0].stack() if all(each.within(e.frame) for each in needed)]
    home = next(each for each in reversed(shared) if not each.frame.is_macro).frame
    nodes = [node for each in needed if (node := each.within(home))]
    blocks = [each for each in syntax.ancestors(nodes[0]) if each.type == "compound_statement"]
    blocks = [each for each in blocks if all(syntax.encloses(each, node) for node in nodes)]
    if not blocks:
        return None
    block = blocks[0] if len(needed) > len(uses) else blocks[-1]

    def statements(exprs: list[Expr]) -> list[Node]:
        found = (child_holding(block, node) for each in exprs if (node := each.within(home)))
        return [each for each in found if each]

    first, last = statements(uses)[0], statements(uses)[-1]
    earlier = [e for e in statements([e.where for e in before]) if e.end_byte <= first.start_byte]
    later = [e for e in statements([e.where for e in endings]) if e.start_byte >= last.end_byte]
    teardown = Expr(later[0], home) if later else None
    return Places(Expr(earlier[-1] if earlier else block, home), teardown, None)


def child_holding(block: Node, node: Node) -> Node | None:
    return next((each for each in syntax.ancestors(node) if each.parent == block), None)


def is_statement(node: Node) -> bool:
    holders = (
        "compound_statement",
        "translation_unit",
        "field_declaration_list",
        "declaration_list",
    )
    return node.parent is not None and node.parent.type in holders


def statement_of(node: Node) -> Node:
    """The smallest piece around it that stands in a list of statements or declarations."""
    return next(filter(is_statement, syntax.ancestors(node)), node)
