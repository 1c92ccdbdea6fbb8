"""When each rank computes and when it sends: what a timeline shows."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from engine.clock.simulate import Timeline
    from engine.clock.trace import Task

# In order and apart, in milliseconds since the step began.
Spans = list[tuple[float, float]]

COMPUTING = ("kernel", "gemm", "copy", "fill")


class Span(NamedTuple):
    start: float
    end: float
    # On a stream: one of COMPUTING, exchange or wait. On a link: transfer, signal or local.
    # On the host: call or sync.
    kind: str
    name: str
    bytes: int = 0


class Track(NamedTuple):
    """One of a rank's streams, its host thread, or its link to another rank."""

    rank: int
    name: str
    spans: list[Span]


class Lanes(NamedTuple):
    profile: str  # that they are modelled on, or the hardware that they were measured on
    ms: float
    compute: list[Spans]  # by rank
    sending: list[Spans]
    # Only measured lanes have these.
    tracks: Sequence[Track] = ()
    unrecorded_ms: float | None = None  # recording slows a step
    dropped: int = 0  # spans for which the recording had no room

    @classmethod
    def from_json(cls, fields: list[Any]) -> "Lanes":
        lanes = cls(*fields)
        tracks = [Track(r, name, [Span(*s) for s in spans]) for r, name, spans in lanes.tracks]
        return lanes._replace(tracks=tracks or ())

    @property
    def is_measured(self) -> bool:
        return self.unrecorded_ms is not None

    @property
    def timing(self) -> str:
        return "measured" if self.is_measured else "modelled"

    def hidden(self) -> float | None:
        """The share of all sending during which the sender also computes."""
        total = sum(covered(spans, 0, self.ms) for spans in self.sending)
        pairs = zip(self.compute, self.sending, strict=True)
        both = sum(covered(compute, *span) for compute, sending in pairs for span in sending)
        return both / total if total else None


def covered(spans: Spans, start: float, end: float) -> float:
    return sum(max(0, min(end, stop) - max(start, begin)) for begin, stop in spans)


def gaps(spans: Spans, ms: float) -> Spans:
    edges = [0, *(edge for span in spans for edge in span), ms]
    return [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if a < b]


def lanes_of(timeline: "Timeline", profile: str) -> Lanes:
    """Time spent queueing is left out, or a transfer held up by a kernel would look hidden."""
    tasks = list(zip(timeline.trace, timeline.busy_from, timeline.ends, strict=True))

    def lane(name: str) -> list[Spans]:
        return [
            merged(
                (round(a / 1000, 5), round(b / 1000, 5))
                for task, a, b in tasks
                if task.rank == rank and _lane(task) == name
            )
            for rank in range(len(timeline.rank_ms))
        ]

    return Lanes(profile, timeline.ms, lane("compute"), lane("sending"))


def _lane(task: "Task") -> str | None:
    if task.kind == "transfer":
        return "sending" if task.amounts.get("bytes") and task.peer != task.rank else None
    if task.amounts.get("peer_bytes"):
        return "sending"
    return "compute" if task.kind in ("work", "gemm", "copy") else None


def merged(overlapping: Iterable[tuple[float, float]]) -> Spans:
    spans: Spans = []
    for start, end in sorted(overlapping):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        elif start < end:
            spans.append((start, end))
    return spans
