"""The flow of data between the events of a trace."""

from collections.abc import Iterable
from functools import cached_property

from engine.fastpath.read import calls, syntax
from engine.fastpath.read.buffers import Buffer, Untraced, buffers_of, name_buffers
from engine.fastpath.read.calls import Kind
from engine.fastpath.read.kernels import Access, access
from engine.fastpath.read.unit import Function, Unit
from engine.fastpath.read.values import Event, Expr, origin, variable_of
from engine.fastpath.read.walk import walk
from engine.fastpath.refusal import TooComplexError
from engine.limits import MAX_ANALYSED_CALLS, MAX_OVERLOADS

COMPUTE = (Kind.LAUNCH, Kind.BLAS, Kind.OTHER)
DEFAULT_STREAM = "default"
_MOVES = (Kind.COLLECTIVE, Kind.COPY, Kind.FILL, *COMPUTE)


class Flow:
    def __init__(self, source: str) -> None:
        self.unit = Unit(source)
        for name, same in self.unit.functions.items():
            if len(same) > MAX_OVERLOADS:  # each call is matched against them all
                raise TooComplexError(f"it has over {MAX_OVERLOADS} functions named {name}")
        self.trace = walk(self.unit)
        self.collectives = self.trace.of(Kind.COLLECTIVE)
        self._names = name_buffers(self.trace)
        touches = {each: self._touches(each) for each in self.trace.of(*_MOVES)}
        self._access = {e: own for e, own in touches.items() if own or e.kind is not Kind.OTHER}
        self.work = list(self._access)
        if len(self.work) > MAX_ANALYSED_CALLS:  # each is compared with every other
            raise TooComplexError(
                f"it has over {MAX_ANALYSED_CALLS:,} launches, copies and collectives"
            )

    def name(self, buffer: Buffer) -> str:
        return buffer.name if isinstance(buffer, Untraced) else self._names[buffer]

    def reads(self, event: Event) -> list[Buffer]:
        return [each for each, how in self._access[event].items() if Access.READ in how]

    def writes(self, event: Event) -> list[Buffer]:
        return [each for each, how in self._access[event].items() if Access.WRITE in how]

    def touched(self, event: Event) -> list[Buffer]:
        return list(self._access[event])

    @cached_property
    def communicated(self) -> list[Event]:
        """The allocations that collectives use, in program order."""
        used = {buffer for each in self.collectives for buffer in self.touched(each)}
        return [each for each in self.trace.of(Kind.ALLOCATE) if each in used]

    def kernel_of(self, launch: Event) -> Function | None:
        return next((f for f in self.unit.functions.get(launch.name, []) if not f.is_on_host), None)

    def stream_of(self, event: Event) -> Event | str:
        """The call that created it, or else its name."""
        given = event["stream"]
        if event.kind is Kind.OTHER:
            given = next((each for each in event.arguments if "stream" in str(each).lower()), None)
        if event.kind is Kind.BLAS and not given:
            earlier = [each for each in self.trace.events if each.time < event.time]
            chosen = [each for each in earlier if each.name.startswith("cublasSetStream")]
            given = chosen[-1].arguments[-1] if chosen and chosen[-1].arguments else None
        if not given or syntax.is_null((given := origin(given)).node):
            return DEFAULT_STREAM
        variable = variable_of(given)
        values = [a.value for a in variable.assignments if not a.is_blank] if variable else []
        is_created = variable and variable.name != "[]" and len(values) == 1
        return values[0] if is_created and isinstance(values[0], Event) else str(given)

    def producers(self, collective: Event) -> list[Event]:
        found = (self._nearest(collective, each, True) for each in self.reads(collective))
        return sorted({each for some in found for each in some}, key=lambda each: each.time)

    def consumers(self, collective: Event) -> list[Event]:
        found = (self._nearest(collective, each, False) for each in self.writes(collective))
        return sorted({each for some in found for each in some}, key=lambda each: each.time)

    def _nearest(self, collective: Event, buffer: Buffer, is_backwards: bool) -> list[Event]:
        """It looks beyond a loop, or into its other turns, only if the same turn has none."""
        order = self.work[::-1] if is_backwards else self.work
        at = order.index(collective)
        wanted = Access.WRITE if is_backwards else Access.READ
        loops = [each for each in collective.loops if not _is_in_group(each.where, collective)]
        for loop in [*reversed(loops), None]:
            ahead = (each for each in order[at + 1 :] if loop is None or loop in each.guards)
            behind = (each for each in order[:at] if loop in each.guards) if loop else ()
            for stretch in (ahead, behind):
                if found := self._users(stretch, collective, buffer, wanted):
                    return found
        return []

    def _users(
        self, events: Iterable[Event], start: Event, buffer: Buffer, how: Access
    ) -> list[Event]:
        found: list[Event] = []
        for event in events:
            own = self._access[event].get(buffer, Access.NONE)
            if event.where.node == start.where.node and own:
                break
            if event.group and event.group is start.group:
                continue
            if how in own and not (found and event.kind is Kind.COLLECTIVE):
                found.append(event)
            is_whole = event.kind is not Kind.COPY and event.name not in calls.POINT_TO_POINT
            if how is Access.READ and own is Access.WRITE and is_whole:
                break
            if found and own and (how not in own or event.kind is Kind.COLLECTIVE):
                break
        return found

    def _touches(self, event: Event) -> dict[Buffer, Access]:
        found: dict[Buffer, Access] = {}
        for argument, how in self._arguments(event):
            for buffer in buffers_of(argument) if how else []:
                if isinstance(buffer, Event) or event.kind is not Kind.OTHER:
                    found[buffer] = found.get(buffer, Access.NONE) | how
        return found

    def _arguments(self, event: Event) -> list[tuple[Expr, Access]]:
        if event.kind is Kind.OTHER:
            is_known = event.name.startswith(calls.LIBRARY) or calls.PURE.fullmatch(event.name)
            on_stream = any("stream" in str(each).lower() for each in event.arguments)
            return [(each, Access.BOTH) for each in event.arguments if on_stream and not is_known]
        if event.kind is Kind.LAUNCH:
            return [] if "packed" in event.roles else self._kernel_arguments(event)
        read = [(each, Access.READ) for r in ("send", "reads") for each in event.roles.get(r, [])]
        return read + [
            (e, Access.WRITE) for r in ("recv", "writes") for e in event.roles.get(r, [])
        ]

    def _kernel_arguments(self, launch: Event) -> list[tuple[Expr, Access]]:
        kernel, found = self.kernel_of(launch), []
        for place, argument in enumerate(launch.arguments):
            declared = kernel.parameters[place : place + 1] if kernel else []
            is_pointer = any("*" in syntax.text(each) for each in declared)
            if is_pointer or any(isinstance(each, Event) for each in buffers_of(argument)):
                found.append(
                    (argument, access(self.unit, kernel, place) if kernel else Access.BOTH)
                )
        return found


def _is_in_group(loop: Expr, member: Event) -> bool:
    """Whether the loop only lists the members of one group."""
    return member.group is not None and all(each.where != loop for each in member.group.guards)
