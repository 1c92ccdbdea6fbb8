"""Tells a program's step from its initialisation, its timing and its checking."""

import re
from functools import cached_property

from tree_sitter import Node

from engine.fastpath.places import statement_of
from engine.fastpath.read import syntax
from engine.fastpath.read.calls import Kind
from engine.fastpath.read.flow import COMPUTE, Flow
from engine.fastpath.read.values import Event, Expr, Frame, Guard

_AROUND_THE_STEP = re.compile(
    r"(^|_)(init|fill|seed|rand|check|verif|valid|compar|ref(erence)?$|ref(erence)?_|expect|mism)"
)
_TIMING = re.compile(r"cudaEventElapsedTime|MPI_Wtime|now|clock(_gettime)?|gettimeofday")
_OUTPUT = re.compile(r"f?printf|puts|assert|MPI_(?!Abort)\w+")
_SET_UP = (Kind.ALLOCATE, Kind.FREE, Kind.CONNECT, Kind.DISCONNECT, Kind.STREAM)


class Step:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        groups = flow.trace.of(Kind.GROUP_START, Kind.GROUP_END)
        work = [each for each in flow.work if self._is_part(each)]
        self.events = sorted(work + groups, key=lambda each: each.time)

    def _is_part(self, event: Event) -> bool:
        flow = self._flow
        if event.kind is Kind.COLLECTIVE:
            return True
        if flow.unit.harness:
            return event.where.stack()[0].frame.name == "step"
        if event.kind not in COMPUTE and "DeviceToDevice" not in str(event["direction"]):
            return event.kind is Kind.FILL and self._repeats_with_a_collective(event)
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", event.name).lower()
        if _AROUND_THE_STEP.search(words) and not self._shares_a_helper(event):
            return False
        if not flow.collectives or self._repeats_with_a_collective(event):
            return True
        is_once = not self._loops
        is_between = flow.collectives[0].time < event.time < flow.collectives[-1].time
        is_linked = event in self._linked and (is_once or is_between or bool(flow.reads(event)))
        return is_linked or self._shares_a_helper(event) or (is_once and is_between)

    @cached_property
    def _starts(self) -> list[Event]:
        return [each.group or each for each in self._flow.collectives]

    @cached_property
    def _linked(self) -> set[Event]:
        flow = self._flow
        return {e for each in flow.collectives for e in flow.producers(each) + flow.consumers(each)}

    def _repeats_with_a_collective(self, event: Event) -> bool:
        return not self._loops.isdisjoint(event.loops)

    @cached_property
    def _loops(self) -> set[Guard]:
        return {loop for each in self._starts for loop in each.loops}

    def _shares_a_helper(self, event: Event) -> bool:
        """As in `void step(...)`, which neither allocates nor keeps time."""
        return any(each.frame in self._helpers for each in event.where.stack())

    @cached_property
    def _helpers(self) -> set[Frame]:
        frames = {each.frame for one in self._starts for each in one.where.stack()[1:]}
        around = (e for e in self._flow.trace.events if e.kind in _SET_UP or self._is_timing(e))
        return frames - {each.frame for event in around for each in event.where.stack()}

    def _is_timing(self, event: Event) -> bool:
        if event.name != "cudaEventRecord":
            return _TIMING.fullmatch(event.name) is not None
        return str(event["event"]) in self._timers

    @cached_property
    def _timers(self) -> set[str]:
        timed = (each for each in self._flow.trace.events if each.name == "cudaEventElapsedTime")
        return {str(argument) for each in timed for argument in each.arguments}

    @cached_property
    def _frozen(self) -> dict[Frame, list[Node]]:
        """For each call of a function, the places in it that lead to something frozen."""
        found: dict[Frame, list[Node]] = {}
        other_work = set(self._flow.work) - set(self.events)
        for event in self._flow.trace.events:
            is_output = _OUTPUT.fullmatch(event.name) and not _is_on_failure(event)
            is_other = event.kind in _SET_UP or is_output
            if event in other_work or is_other or self._is_timing(event):
                for each in event.where.stack():
                    found.setdefault(each.frame, []).append(each.node)
        return found

    def is_frozen(self, expr: Expr) -> bool:
        """It holds something that stays as it is, or it decides how often the step runs."""
        inside = self._frozen.get(expr.frame, [])
        repeats = (loop.where for each in self._starts or self.events for loop in each.loops[:1])
        is_entry = not expr.frame.call or expr.frame in self._frozen
        loops = [each.node for each in repeats if each.frame is expr.frame and is_entry]
        return any(syntax.encloses(expr.node, each) for each in inside + loops)

    def around(self, expr: Expr) -> Node:
        """The widest piece of its function that holds nothing frozen."""
        function = expr.frame.function
        widest = statement_of(expr.node)
        for node in syntax.ancestors(widest):
            is_whole = function is not None and node == function.node
            is_last = is_whole and (expr.frame.name == "main" or node.type == "lambda_expression")
            if is_last or self.is_frozen(expr.at(node)):
                break
            if is_whole:
                return node
            if node == statement_of(node):
                widest = node
        return widest


def _is_on_failure(event: Event) -> bool:
    """A message in a checking macro, or in a helper that stands for one."""
    tests = (str(each) for guard in event.guards for each in guard.conditions)
    in_macro = any(each.frame.is_macro for each in event.where.stack())
    return in_macro or any("Success" in each or "SUCCESS" in each for each in tests)
