"""Turns what a worker says of a recorded step into lanes. It informs, and never scores."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from engine.clock.lanes import COMPUTING, Lanes, Span, Track, merged
from engine.workload.blocks import find_blocks
from engine.workload.load import SCHEDULE_BLOCK

_MOST_SPANS, _LONGEST_NAME, _LONGEST_MS = 4096, 48, 3_600_000
_WAITS = re.compile("wait|barrier|meet", re.IGNORECASE)

_Count = Annotated[int, Field(ge=0, lt=1 << 63)]
_Small = Annotated[int, Field(ge=0, le=_MOST_SPANS)]
_Time = Annotated[float, Field(gt=-_LONGEST_MS, lt=_LONGEST_MS, allow_inf_nan=False)]


class _Call(BaseModel):
    kind: Literal["kernel", "gemm", "copy", "fill", "nccl", "sync", "transfer"]
    name: Annotated[str, Field(max_length=200)] = ""
    bytes: _Count = 0
    calls: _Count = 1
    gemm: tuple[_Count, _Count, _Count, _Count] | None = None
    route: tuple[_Small, _Small] = (0, 0)
    stream: _Small = 0
    device: tuple[_Time, _Time] | None = None
    host: tuple[_Time, _Time] | None = None


class _Report(BaseModel):
    spans: Annotated[list[_Call], Field(max_length=_MOST_SPANS)]
    dropped: _Count


class Recording(NamedTuple):
    ms: float
    ranks: list[_Report]
    link: _Report


def read_recording(rank_ms: Sequence[float], replies: Sequence[dict[str, Any]]) -> Recording:
    """The last reply is the link's. Raises ValueError if any cannot be true."""
    try:
        *ranks, link = map(_Report.model_validate, replies)
    except ValidationError as error:
        raise ValueError(error.errors()[0]["msg"]) from None
    if any(max(call.route) >= len(ranks) for call in link.spans):
        raise ValueError("a transfer names a rank that does not exist")
    return Recording(step_ms(rank_ms), ranks, link)


def step_ms(rank_ms: Sequence[float]) -> float:
    if not rank_ms or not all(0 < ms < _LONGEST_MS for ms in rank_ms):
        raise ValueError("a step's time is impossible")
    return max(rank_ms)


def measured_lanes(
    recording: Recording, unrecorded_ms: float, hardware: str, source: str, seed: str
) -> Lanes:
    """A rank sends while its link is busy. Where no link is seen, while its exchanges run."""
    ms, senders = recording.ms, _communication_kernels(source, seed)
    tracks = [
        track
        for rank, report in enumerate(recording.ranks)
        for track in _rank_tracks(rank, report.spans, ms, senders)
    ]
    tracks += _link_tracks(recording.link.spans, ms)

    def lane(rank: int, kinds: Sequence[str]) -> list[tuple[float, float]]:
        own = (span for track in tracks if track.rank == rank for span in track.spans)
        return merged((span.start, span.end) for span in own if span.kind in kinds)

    ranks = range(len(recording.ranks))
    compute = [lane(rank, COMPUTING) for rank in ranks]
    sending = [lane(rank, ["transfer"]) or lane(rank, ["exchange"]) for rank in ranks]
    dropped = sum(report.dropped for report in (*recording.ranks, recording.link))
    return Lanes(hardware, ms, compute, sending, tracks, unrecorded_ms, dropped)


def _communication_kernels(source: str, seed: str) -> set[str]:
    """Those of the schedule block or, in a source that has none, those that the seed lacks."""

    def kernels(text: str) -> set[str]:
        heads = re.findall(r"__global__([^{;]*)", text)
        names = (re.findall(r"\b(?!__)(\w+)\s*\(", head) for head in heads)
        return {found[0] for found in names if found}

    for block in find_blocks(source):
        if block.name == SCHEDULE_BLOCK:
            return kernels(source[block.start : block.end])
    return kernels(source) - kernels(seed)


def _rank_tracks(rank: int, calls: list[_Call], ms: float, senders: set[str]) -> Iterator[Track]:
    streams: dict[int, list[Span]] = {}
    host = []
    for call in calls:
        name = _name(call)
        if call.device:
            span = Span(*_within(call.device, ms), _kind(call, name, senders), name, call.bytes)
            streams.setdefault(call.stream, []).append(span)
        if call.host:
            host.append(Span(*_within(call.host, ms), "call" if call.device else "sync", name))
    for stream, spans in sorted(streams.items()):
        yield Track(rank, f"stream {stream}", spans)
    yield Track(rank, "host", host)


def _link_tracks(calls: list[_Call], ms: float) -> Iterator[Track]:
    """Transfers on one route are pipelined, so each is counted from the arrival of the last."""
    routes: dict[tuple[int, int], list[Span]] = {}
    for call in calls:
        if call.device:
            spans = routes.setdefault(call.route, [])
            start, end = _within(call.device, ms)
            start = min(end, max(start, spans[-1].end)) if spans else start
            kind = "transfer" if call.bytes else "signal"
            kind = "local" if call.route[0] == call.route[1] else kind
            spans.append(Span(start, end, kind, "put" if call.bytes else "signal", call.bytes))
    for (sender, receiver), spans in sorted(routes.items()):
        yield Track(sender, f"link to {receiver}", spans)


def _within(times: tuple[float, float], ms: float) -> tuple[float, float]:
    start, end = (round(min(max(each, 0), ms), 4) for each in times)
    return start, max(start, end)


def _kind(call: _Call, name: str, senders: set[str]) -> str:
    if call.kind == "nccl" or (call.kind == "kernel" and name in senders):
        return "wait" if _WAITS.search(name) else "exchange"
    return call.kind if call.kind in COMPUTING else "kernel"


def _name(call: _Call) -> str:
    """A kernel's bare name. Nothing but a short word gets through to a screen or a prompt."""
    if call.gemm:
        *sizes, batch = call.gemm
        return ("gemm " + "x".join(map(str, [*sizes, *[batch] * (batch > 1)])))[:_LONGEST_NAME]
    head = re.split(r"[<(]", call.name.replace("(anonymous namespace)", ""))[0]
    words = re.findall(r"\w+", head, re.ASCII) or [call.kind]
    name = "NCCL group" if call.name == "NCCL group" else words[-1][:_LONGEST_NAME]
    return name if call.calls == 1 else f"{name} of {call.calls}"
