"""When each rank computes and when it sends: what a timeline shows."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from engine.clock.simulate import Timeline
    from engine.clock.trace import Task

# In order and apart, in milliseconds since the step began.
Spans = list[tuple[float, float]]


class Lanes(NamedTuple):
    profile: str  # they are modelled on it
    ms: float
    compute: list[Spans]  # by rank
    sending: list[Spans]

    def hidden(self) -> float | None:
        """The share of all sending during which the sender also computes."""
        total = sum(covered(spans, 0, self.ms) for spans in self.sending)
        pairs = zip(self.compute, self.sending, strict=True)
        both = sum(covered(compute, *span) for compute, sending in pairs for span in sending)
        return both / total if total else None


def covered(spans: Spans, start: float, end: float) -> float:
    return sum(max(0, min(end, stop) - max(start, begin)) for begin, stop in spans)


def lanes_of(timeline: "Timeline", profile: str) -> Lanes:
    """Time spent queueing is left out, or a transfer held up by a kernel would look hidden."""
    tasks = list(zip(timeline.trace, timeline.busy_from, timeline.ends, strict=True))

    def lane(name: str) -> list[Spans]:
        return [
            _merged((a, b) for task, a, b in tasks if task.rank == rank and _lane(task) == name)
            for rank in range(len(timeline.rank_ms))
        ]

    return Lanes(profile, timeline.ms, lane("compute"), lane("sending"))


def _lane(task: "Task") -> str | None:
    if task.kind == "transfer":
        return "sending" if task.amounts.get("bytes") and task.peer != task.rank else None
    if task.amounts.get("peer_bytes"):
        return "sending"
    return "compute" if task.kind in ("work", "gemm", "copy") else None


def _merged(microseconds: Iterable[tuple[float, float]]) -> Spans:
    spans: Spans = []
    for start, end in sorted((round(a / 1000, 5), round(b / 1000, 5)) for a, b in microseconds):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        elif start < end:
            spans.append((start, end))
    return spans
