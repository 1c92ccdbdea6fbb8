"""Adds evolve blocks around what a conversion or a search may change."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from engine.fastpath.lines import Lines
from engine.fastpath.places import Places, find_places, frees_of, statement_of
from engine.fastpath.read import syntax
from engine.fastpath.read.calls import Kind
from engine.fastpath.read.flow import Flow
from engine.fastpath.read.syntax import parts
from engine.fastpath.read.unit import Function
from engine.fastpath.read.values import Expr
from engine.fastpath.refusal import refusing_depth
from engine.fastpath.step import Step
from engine.workload.blocks import find_blocks

HELPERS_BLOCK = "helpers"
# Blocks that touch become one, which takes the earliest of their names.
_NAMES = ("schedule", "step", "set_up", "teardown", "kernels", "members", "buffers", HELPERS_BLOCK)


@dataclass
class _Span:
    """Lines from `first` up to `end`. An empty one is room for new lines."""

    first: int
    end: int
    name: str


@refusing_depth()
def mark(source: str) -> str:
    """A source that has blocks is returned as it is."""
    if find_blocks(source):
        return source
    flow = Flow(source)
    lines = Lines(flow.unit)
    spans = sorted(_Marker(flow, lines).spans(), key=lambda each: (each.first, each.end))
    seen: Counter[str] = Counter()
    markers = []
    for span in _merged(_merged(spans, lines), lines):  # again, under the names that they took
        seen[span.name] += 1
        name = span.name + (f"_{seen[span.name]}" if seen[span.name] > 1 else "")
        indent = lines.indent_of(span.first, span.end)
        markers += [
            (span.first, f"{indent}// EVOLVE-BLOCK-START {name}"),
            (span.end, f"{indent}// EVOLVE-BLOCK-END"),
        ]
    return lines.with_inserted(markers)


def _merged(spans: list[_Span], lines: Lines) -> list[_Span]:
    merged: list[_Span] = []
    for span in spans:
        last = merged[-1] if merged else None
        is_alike = last and last.name == span.name and lines.are_blank(last.end, span.first)
        is_room = last and last.name == HELPERS_BLOCK and span.first == last.end
        if last and (span.first <= last.end or is_alike) and not is_room:
            last.end = max(last.end, span.end)
            last.name = min(last.name, span.name, key=_NAMES.index)
        else:
            merged.append(span)
    return merged


class _Marker:
    def __init__(self, flow: Flow, lines: Lines) -> None:
        self._flow, self._unit, self._lines, self._step = flow, flow.unit, lines, Step(flow)

    def spans(self) -> Iterator[_Span]:
        places = find_places(self._flow)
        kernels = list(self._kernels())
        if not kernels and not self._step.events and not self._unit.harness:
            return
        yield self._room_for_helpers()
        yield from kernels
        yield from self._steps()
        yield from self._buffers()
        if self._unit.harness:
            yield from self._schedule(self._unit.harness[1])
        elif places:
            yield from self._set_up(places)
            yield from self._members(places)

    def _over(self, node: Node, name: str) -> _Span:
        if node.parent and node.parent.type == "template_declaration":
            node = node.parent
        return _Span(*self._lines.covering(node), name)

    def _room_for_helpers(self) -> _Span:
        """Straight after the includes, where the program's own macros cannot yet reach."""
        line = 0
        for node in parts(self._unit.root):
            kinds = {each.type for each in syntax.descendants(node)}
            if not node.type.startswith("preproc_") or "function_definition" in kinds:
                line = line or self._lines.covering(node)[0]
                break
            if "preproc_include" in kinds:
                line = self._lines.covering(node)[1]
        return _Span(line, line, HELPERS_BLOCK)

    def _kernels(self) -> Iterator[_Span]:
        """With the device functions that nothing else uses, since a check may share the others."""
        launched = {each.name for each in self._step.events if each.kind is Kind.LAUNCH}
        defined = self._unit.defined()
        on_device = [each for each in defined if not each.is_on_host]
        if not self._flow.collectives and not self._flow.trace.entries:
            launched |= {each.name for each in on_device if each.has("__global__")}
        own = _with_callees([each for each in on_device if each.name in launched], on_device)
        inner = [each for each in on_device if not each.has("__global__")]
        shared = _with_callees([each for each in defined if each not in own], inner)
        for function in own:
            if function not in shared:
                yield from self._declarations(function, "kernels", is_whole=True)

    def _declarations(self, function: Function, name: str, is_whole: bool) -> Iterator[_Span]:
        span = self._over(function.node, name)
        if function.signature and not is_whole:
            span.end = self._over(function.signature, name).end
        yield span
        for each in self._unit.prototypes:
            if (each.name, each.owner) == (function.name, function.owner):
                yield self._over(each.node, name)

    def _steps(self) -> Iterator[_Span]:
        """Every call on the way to the step can be given more arguments."""
        pieces: list[Expr] = []
        ways = (each for event in self._step.events for each in _way_to(event.where))
        for expr in dict.fromkeys(ways):
            function = expr.frame.function
            if function and expr.frame.is_macro:
                if self._is_for_the_step(expr):
                    yield self._over(function.node, "step")
            elif function:
                if expr.node.type != "lambda_expression":
                    pieces.append(expr.at(self._step.around(expr)))
                    yield self._over(pieces[-1].node, "step")
                if expr.frame.call and not expr.frame.is_lambda:
                    yield from self._declarations(function, "step", is_whole=False)
        yield from self._between(pieces)

    def _is_for_the_step(self, expr: Expr) -> bool:
        return bool(expr.frame.function) and not self._step.is_frozen(expr.at(_root_of(expr.node)))

    def _between(self, pieces: list[Expr]) -> Iterator[_Span]:
        """Joins the statements of a step across those that only serve it."""
        for piece in pieces:
            body = piece.node.parent
            if (
                body
                and body.type == "compound_statement"
                and not self._step.is_frozen(piece.at(body))
            ):
                yield self._from(parts(body)[0], parts(body)[-1])
            later = [e.node for e in pieces if e.frame is piece.frame and e != piece]
            node, is_local = piece.node.next_named_sibling, piece.node.type != "function_definition"
            while (
                is_local and node and node not in later and not self._step.is_frozen(piece.at(node))
            ):
                node = node.next_named_sibling
            if is_local and node and node in later:
                yield self._from(piece.node, node)

    def _from(self, first: Node, last: Node) -> _Span:
        return _Span(self._lines.covering(first)[0], self._lines.covering(last)[1], "step")

    def _buffers(self) -> Iterator[_Span]:
        """The harness's memory is fit for windows as it is."""
        own = [each for each in self._flow.communicated if not each.name.startswith("context.")]
        sites = {each.where.node for each in own}
        alike = [each for each in self._flow.trace.of(Kind.ALLOCATE) if each.where.node in sites]
        for event in own + frees_of(self._flow, alike):
            name = "buffers" if event.kind is Kind.ALLOCATE else "teardown"
            yield self._over(statement_of(event.where.written().node), name)

    def _schedule(self, name: str) -> Iterator[_Span]:
        if cls := self._unit.class_in(name):
            yield self._over(cls.node, "schedule")
            for function in self._unit.defined():
                if function.owner == cls.name:
                    yield self._over(function.node, "schedule")

    def _set_up(self, places: Places) -> Iterator[_Span]:
        line = self._lines.after(places.set_up.node, is_opening=places.begins_body)
        yield _Span(line, line, "set_up")
        if self._lines.is_shared(places.set_up.node):
            yield self._over(places.set_up.node, "set_up")
        if places.teardown:
            line = self._lines.covering(places.teardown.node)[0]
            yield _Span(line, line, "teardown")
            if self._lines.is_shared(places.teardown.node):
                yield self._over(places.teardown.node, "teardown")
        for event in self._flow.trace.of(Kind.DISCONNECT):
            if event.name.startswith("nccl"):
                yield self._over(statement_of(event.where.written().node), "teardown")

    def _members(self, places: Places) -> Iterator[_Span]:
        objects = [e.frame.this for each in self._flow.collectives for e in each.where.stack()]
        for cls in {each.cls for each in [places.keeper, *objects] if each and each.cls}:
            if body := syntax.part(cls.node, "body"):
                closing = body.children[-1]
                first, end = self._lines.covering(closing, with_comments=False)
                yield _Span(first, end if self._lines.is_shared(closing) else first, "members")


def _way_to(expr: Expr) -> Iterator[Expr]:
    """Like its stack, but a lambda gets what it needs from where it is defined."""
    yield expr
    if outer := expr.frame.outer if expr.frame.is_lambda else expr.frame.call:
        yield from _way_to(outer)


def _root_of(node: Node) -> Node:
    return list(syntax.ancestors(node))[-1]


def _with_callees(functions: list[Function], among: list[Function]) -> list[Function]:
    found = list(functions)
    for function in found:
        words = set(re.findall(r"\w+", syntax.text(function.body)))
        found += [each for each in among if each.name in words and each not in found]
    return found
