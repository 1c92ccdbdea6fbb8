"""What a walk through the host code has found, in program order."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from tree_sitter import Node

from engine.fastpath.read.calls import Kind
from engine.fastpath.read.unit import Unit
from engine.fastpath.read.values import Assignment, Event, Expr, Frame, Guard, Variable

_MOST_FRAMES = 5000


class Trace:
    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.file = Expr(unit.root, Frame(unit))  # where globals live
        self.events: list[Event] = []
        self.frames: list[Frame] = []
        self.entered: set[Node] = set()  # the definitions that those run
        self.entries: list[Frame] = []  # main, or the harness's constructors, step and destructors
        self.variables: list[Variable] = []
        self.gaps: list[Expr] = []  # calls that were not followed
        self.guards: tuple[Guard, ...] = ()  # around the place that the walk has reached
        self._clock = count()
        self._groups: list[Event] = []

    def of(self, *kinds: Kind) -> list[Event]:
        return [each for each in self.events if each.kind in kinds]

    def tick(self) -> int:
        return next(self._clock)

    @contextmanager
    def under(self, guard: Guard) -> Iterator[None]:
        before, self.guards = self.guards, (*self.guards, guard)
        try:
            yield
        finally:
            self.guards = before

    def add_variable(self, name: str, type_name: str, declarator: Node | None = None) -> Variable:
        self.variables.append(Variable(name, self.unit, type_name, declarator, guards=self.guards))
        return self.variables[-1]

    def assign(
        self, variable: Variable | None, value: Expr | Event | None, is_update: bool = False
    ) -> None:
        if variable:
            variable.assignments.append(Assignment(value, self.tick(), self.guards, is_update))

    def add_return(self, frame: Frame, value: Expr | None) -> None:
        frame.returns.append(Assignment(value, self.tick(), self.guards))

    def add_event(self, kind: Kind, name: str, at: Expr, roles: dict[str, list[Expr]]) -> Event:
        event = Event(kind, name, at, self.tick(), self.guards, roles)
        if kind is Kind.GROUP_START:
            self._groups.append(event)
        event.group = self._groups[0] if self._groups else None
        if kind is Kind.GROUP_END:
            del self._groups[-1:]
        self.events.append(event)
        return event

    def add_frame(self, frame: Frame, is_same: Callable[[Frame], bool]) -> bool:
        """False for a call that is recursive, or one too many."""
        if frame.call:
            callers = (each.frame for each in frame.call.stack())
            if len(self.frames) > _MOST_FRAMES or any(map(is_same, callers)):
                self.gaps.append(frame.call)
                return False
            frame.call.frame.results.setdefault(frame.call.node, frame)
        self.frames.append(frame)
        if frame.function:
            self.entered.add(frame.function.node)
        return True
