"""A timeline as a few lines of text, for the command line and for prompts."""

from collections.abc import Iterator

from engine.clock.lanes import Lanes, Span, Spans, Track, covered, gaps, merged

_GAPS = 3
_LEAST_GAP = 0.005  # of the step


def narrate(lanes: Lanes, most_ranks: int | None = None, most_spans: int | None = None) -> str:
    """Of a lane with more than `most_spans`, the longest are listed."""
    lines = [heading(lanes)]
    for rank in range(len(lanes.compute))[:most_ranks]:
        lines.append(f"rank {rank}")
        for name, spans in (("computes", lanes.compute[rank]), ("sends", lanes.sending[rank])):
            lines.append(f"  {name}: {_shares(spans, lanes.ms)}")
            if not lanes.is_measured:
                lines += _listed([Span(*each, name, "") for each in spans], most_spans)
        for track in (each for each in lanes.tracks if each.rank == rank):
            lines += _track(track, lanes.ms, most_spans)
    if lanes.dropped:
        lines.append(f"{lanes.dropped} later spans did not fit in the recording.")
    return "\n".join(lines)


def heading(lanes: Lanes) -> str:
    text = f"{lanes.timing.capitalize()} on {lanes.profile}: a step of {lanes.ms:.3f} ms"
    if lanes.unrecorded_ms is not None:
        text += f" as recorded, {lanes.unrecorded_ms:.3f} ms without recording"
    hidden = lanes.hidden()
    text += "" if hidden is None else f"; {hidden:.0%} of sending is under compute"
    return f"{text}. Spans are start +length, in ms."


def _track(track: Track, ms: float, most: int | None) -> Iterator[str]:
    if track.name != "host":
        yield f"  {track.name}: {_shares(merged(span[:2] for span in track.spans), ms)}"
        yield from _listed(track.spans, most)
        return
    calls = [span for span in track.spans if span.kind == "call"]
    inside = covered(merged(span[:2] for span in calls), 0, ms)
    last = max((span.end for span in calls), default=0)
    yield f"  host: {inside:.3f} ms in {len(calls)} calls, all enqueued by {last:.3f}"
    yield from _listed([span for span in track.spans if span.kind == "sync"], most)


def _shares(spans: Spans, ms: float) -> str:
    busy = covered(spans, 0, ms) / ms if ms else 0
    longest = sorted(gaps(spans, ms), key=lambda gap: gap[0] - gap[1])[:_GAPS]
    shown = [f"{a:.3f} +{b - a:.3f}" for a, b in longest if spans and b - a >= _LEAST_GAP * ms]
    text = f"busy {busy:.0%}, idle {1 - busy:.0%}"
    return f"{text}; longest gaps {', '.join(shown)}" if shown else text


def _listed(spans: list[Span], most: int | None) -> Iterator[str]:
    by_length = sorted(spans, key=lambda span: span.start - span.end)
    shown = by_length[:most]
    for span in sorted(shown):
        line = f"    {span.start:7.3f} +{span.end - span.start:.3f}  {span.name} {_size(span)}"
        yield line.rstrip()
    if rest := by_length[len(shown) :]:
        total = sum(span.end - span.start for span in rest)
        yield f"    and {len(rest)} shorter, {total:.3f} ms in all"


def _size(span: Span) -> str:
    if span.bytes < 100_000:
        return f"{span.bytes} B" if span.bytes else ""
    is_rated = span.kind == "transfer" and span.end > span.start
    rate = f", {span.bytes / (span.end - span.start) / 1e6:.0f} GB/s" if is_rated else ""
    return f"{span.bytes / 1e6:.1f} MB{rate}"
