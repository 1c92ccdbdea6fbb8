"""What a host-driven program communicates, and what it computes around that."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

from engine.fastpath.overlap import Chance, find_chances
from engine.fastpath.read import calls
from engine.fastpath.read.buffers import Buffer
from engine.fastpath.read.calls import Kind
from engine.fastpath.read.flow import COMPUTE, Flow
from engine.fastpath.read.values import Event
from engine.fastpath.refusal import refusing_depth

T = TypeVar("T")


@dataclass(frozen=True)
class Use:
    """A kernel, library call, copy or collective that writes or reads a buffer."""

    name: str
    line: int

    def __str__(self) -> str:
        return f"{self.name} (line {self.line})"


@dataclass(frozen=True)
class Collective:
    name: str
    line: int
    buffers: tuple[str, ...]
    sends: tuple[str, ...]
    receives: tuple[str, ...]
    count: str
    datatype: str
    op: str | None
    peer: str | None  # or the root
    stream: str
    group: int | None  # the line of its ncclGroupStart
    exchange: int  # counts from 0; the calls of one group share theirs
    producers: tuple[Use, ...]
    consumers: tuple[Use, ...]

    @property
    def details(self) -> str:
        whom = "peer" if self.name in calls.POINT_TO_POINT else "root"
        found = (
            f"{self.count} of {self.datatype}",
            self.op,
            self.peer and f"{whom} {self.peer}",
            f"on {self.stream}",
            self.group and f"in the group at line {self.group}",
        )
        return ", ".join(each for each in found if isinstance(each, str))


@dataclass(frozen=True)
class Group:
    line: int
    pattern: str  # all-to-all, send/recv or collectives
    members: tuple[Use, ...]


@dataclass(frozen=True)
class Launch:
    name: str
    line: int
    kind: str  # kernel, cublas, or a call of something that the source does not define
    grid: str | None
    block: str | None
    stream: str
    reads: tuple[str, ...]
    writes: tuple[str, ...]


@dataclass(frozen=True)
class Allocation:
    name: str
    line: int
    allocator: str
    size: str
    communicated: bool


@dataclass(frozen=True)
class Analysis:
    harnessed: bool
    collectives: list[Collective]
    groups: list[Group]
    launches: list[Launch]
    allocations: list[Allocation]
    streams: list[Use]
    synchronisation: list[Use]
    overlaps: list[Chance]

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def describe(self) -> str:
        sections = {
            "Collectives": [line for each in self.collectives for line in _describe(each)],
            "Launches": [
                f"line {each.line}: {each.name} on {each.stream}; "
                f"reads {listed(each.reads)}; writes {listed(each.writes)}"
                for each in self.launches
            ],
            "Communicated buffers": [
                f"line {each.line}: {each.name}, from {each.allocator}({each.size})"
                for each in self.allocations
                if each.communicated
            ],
            "Streams created": [listed(self.streams)] if self.streams else [],
            "Synchronisation": [listed(self.synchronisation)] if self.synchronisation else [],
            "Chances for overlap": [f"line {each.line}: {each.message}" for each in self.overlaps],
        }
        told = ["\n  ".join([f"{title}:", *lines]) for title, lines in sections.items() if lines]
        return "\n".join(told if self.collectives else ["No collectives.", *told])


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items)) or "nothing"


def _describe(each: Collective) -> Iterator[str]:
    yield f"line {each.line}: {each.name}, {each.details}"
    if each.sends:
        yield f"  sends {listed(each.sends)}, written by {listed(each.producers)}"
    if each.receives:
        yield f"  receives {listed(each.receives)}, read by {listed(each.consumers)}"


@refusing_depth()
def analyse(source: str) -> Analysis:
    """Code that does not parse is passed over. A call that repeats unchanged is listed once."""
    flow = Flow(source)
    trace = flow.trace
    created = [Use(_stream(each), each.line) for each in trace.of(Kind.STREAM)]
    return Analysis(
        harnessed=flow.unit.harness is not None,
        collectives=_collectives(flow),
        groups=_once(
            _group(flow, each) for each in trace.of(Kind.GROUP_START) if each.group is each
        ),
        launches=_once(_launch(flow, each) for each in flow.work if each.kind in COMPUTE),
        allocations=_once(_allocation(flow, each) for each in trace.of(Kind.ALLOCATE)),
        streams=_once(created),
        synchronisation=list(_uses(trace.of(Kind.SYNC))),
        overlaps=_once(find_chances(flow)),
    )


def _once(items: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(items))


def _uses(events: Iterable[Event]) -> tuple[Use, ...]:
    return tuple(_once(Use(each.name, each.line) for each in events))


def _names(flow: Flow, buffers: list[Buffer]) -> tuple[str, ...]:
    return tuple(_once(map(flow.name, buffers)))


def _stream(stream: Event | str) -> str:
    return stream if isinstance(stream, str) else str(stream["stream"] or stream.name).lstrip("&")


def _text(event: Event, *roles: str) -> str | None:
    return next((str(event[role]) for role in roles if event[role]), None)


def _collectives(flow: Flow) -> list[Collective]:
    """A warm-up and a timed loop that reach the same call with the same buffers make one entry."""
    alike: dict[object, list[Event]] = {}
    for each in flow.collectives:
        key = (each.where.written().node, each.where.node, *flow.touched(each))
        alike.setdefault(key, []).append(each)
    starts = _once(events[0].group or events[0] for events in alike.values())
    return [_collective(flow, events, starts) for events in alike.values()]


def _collective(flow: Flow, events: list[Event], starts: list[Event]) -> Collective:
    first = events[0]
    return Collective(
        name=first.name,
        line=first.line,
        buffers=_names(flow, flow.touched(first)),
        sends=_names(flow, flow.reads(first)),
        receives=_names(flow, flow.writes(first)),
        count=_text(first, "count") or "?",
        datatype=_text(first, "type") or "?",
        op=_text(first, "op"),
        peer=_text(first, "peer", "root"),
        stream=_stream(flow.stream_of(first)),
        group=first.group.line if first.group else None,
        exchange=starts.index(first.group or first),
        producers=_uses(each for event in events for each in flow.producers(event)),
        consumers=_uses(each for event in events for each in flow.consumers(event)),
    )


def _group(flow: Flow, start: Event) -> Group:
    members = [each for each in flow.collectives if each.group is start]
    messages = [each for each in members if each.name in calls.POINT_TO_POINT]
    looped = {each.name for each in messages if len(each.loops) > len(start.loops)}
    pattern = "all-to-all" if len(looped) == 2 else "send/recv" if messages else "collectives"
    return Group(start.line, pattern, _uses(members))


def _launch(flow: Flow, event: Event) -> Launch:
    return Launch(
        name=event.name,
        line=event.line,
        kind=event.kind.value,
        grid=_text(event, "grid"),
        block=_text(event, "block"),
        stream=_stream(flow.stream_of(event)),
        reads=_names(flow, flow.reads(event)),
        writes=_names(flow, flow.writes(event)),
    )


def _allocation(flow: Flow, event: Event) -> Allocation:
    size = _text(event, "bytes") or listed(event.arguments)
    return Allocation(flow.name(event), event.line, event.name, size, event in flow.communicated)
