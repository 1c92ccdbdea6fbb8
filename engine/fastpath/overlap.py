"""Where communication could hide behind compute."""

from collections.abc import Iterator
from dataclasses import dataclass

from engine.fastpath.read.calls import Kind
from engine.fastpath.read.flow import COMPUTE, Flow
from engine.fastpath.read.values import Event
from engine.fastpath.step import Step

_HOST_WAITS = ("cudaStreamSynchronize", "cudaDeviceSynchronize", "cudaEventSynchronize")


@dataclass(frozen=True)
class Chance:
    kind: str  # independent, producer, consumer or host-wait
    line: int  # of the collective, or of its group
    message: str


def find_chances(flow: Flow) -> Iterator[Chance]:
    work = set(flow.work)
    step = [each for each in Step(flow).events if each in work]
    computing = {each for each in step if each.kind in COMPUTE}
    exchanges: dict[Event, list[Event]] = {}
    for each in flow.collectives:
        exchanges.setdefault(each.group or each, []).append(each)
    for start, members in exchanges.items():
        what = "the group" if start.group else start.name
        producers = [e for each in members for e in flow.producers(each) if e in computing]
        consumers = [e for each in members for e in flow.consumers(each) if e in computing]
        if free := _independent(flow, step, members):
            message = f"{what} can run beside {_named(free)}: neither needs the other's data"
            yield Chance("independent", start.line, message)
        if producers:
            message = f"{what} could send each part as soon as {_named(producers)} has written it"
            yield Chance("producer", start.line, message)
        if consumers:
            message = f"{_named(consumers)} could start on each part as {what} delivers it"
            yield Chance("consumer", start.line, message)
        for wait in _host_waits(flow, [*producers, *members, *consumers]):
            message = f"{wait.name} (line {wait.line}) stalls the host in the middle of the step"
            yield Chance("host-wait", start.line, message)


def _named(events: list[Event]) -> str:
    return " and ".join(dict.fromkeys(f"{each.name} (line {each.line})" for each in events))


def _independent(flow: Flow, step: list[Event], members: list[Event]) -> list[Event]:
    """Compute on either side, up to the next exchange, that no chain of data ties to it."""
    loops = (members[0].group or members[0]).loops
    turn = [each for each in step if each.loops[: len(loops)] == loops]
    before = [each for each in turn if each.time < members[0].time][::-1]
    after = [each for each in turn if each.time > members[-1].time]
    found = []
    for side in (before, after):
        tied = list(members)
        for event in side:
            if event.kind is Kind.COLLECTIVE:
                break
            if not flow.touched(event) or any(_conflict(flow, event, each) for each in tied):
                tied.append(event)
            elif event.kind in COMPUTE:
                found.append(event)
    return sorted(found, key=lambda each: each.time)


def _conflict(flow: Flow, one: Event, other: Event) -> bool:
    pairs = ((one, other), (other, one))
    return any(set(flow.writes(a)) & set(flow.touched(b)) for a, b in pairs)


def _host_waits(flow: Flow, events: list[Event]) -> list[Event]:
    first, last = min(each.time for each in events), max(each.time for each in events)
    waits = (each for each in flow.trace.of(Kind.SYNC) if each.name in _HOST_WAITS)
    return [each for each in waits if first < each.time < last]
