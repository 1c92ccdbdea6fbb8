"""How calls to a model, and its summary, read as text."""

import time

from rich.text import Text

from cuco_tui.account import cost
from cuco_tui.text import one_line
from engine.config import ModelSettings
from engine.model.provider import Stop
from engine.store.calls import Call, CallState
from engine.store.summaries import Summary

MARKS = {
    CallState.DUE: ("·", "dim"),
    CallState.SENT: ("✎", "cyan"),
    CallState.REPLIED: ("✓", "cyan"),
    CallState.USED: ("✓", "green"),
    CallState.DISCARDED: ("-", "yellow"),
    CallState.FAILED: ("✗", "red"),
}
OPEN = CallState.DUE, CallState.SENT, CallState.REPLIED


def state(call: Call) -> tuple[str, str]:
    """With its mark, and its colour. A refusal or a cut is named, whatever came of it."""
    mark, colour = MARKS[call.state]
    if call.stop in (Stop.REFUSED, Stop.CUT_OFF):
        return f"✗ {call.stop}", "red"
    return f"{mark} {call.state}", colour


def cells(call: Call) -> dict[str, Text]:
    """By the headings of their columns."""
    usage, taken = call.usage, seconds(call)
    words = {
        "call": call.id,
        "purpose": call.purpose,
        "for": f"#{call.candidate}" if call.candidate else "",
        "model": call.model,
        "in": f"{usage.input + usage.cache_write + usage.cache_read:,}" if usage else "",
        "cached": f"{usage.cache_read:,}" if usage else "",
        "out": f"{usage.output:,}" if usage else "",
        "cost": cost([call]),
        "s": "" if taken is None else f"{taken:.{1 if call.ended and taken < 10 else 0}f}",
        "problem": (call.problem or "").partition("\n")[0],
    }
    texts = {name: one_line(word, most=300) for name, word in words.items()}
    return texts | {"state": one_line(*state(call))}


def seconds(call: Call) -> float | None:
    return call.started and max(0, (call.ended or time.time()) - call.started)


def tokens(call: Call) -> str | None:
    if (usage := call.usage) is None:
        return None
    cache = f"{usage.cache_read:,} read from the cache and {usage.cache_write:,} written to it"
    return f"{usage.input:,} in, {cache}, {usage.output:,} out"


def byline(summary: Summary) -> str:
    when = time.strftime("%b %d %H:%M", time.localtime(summary.time))
    return f"by {summary.author} in session {summary.session}, {when}"


def no_summary(settings: ModelSettings) -> str:
    if not settings.models:
        return "There is no summary. A model writes it, and this session names none."
    if not (interval := settings.summary_interval):
        return "There is no summary, and model.summary_interval is 0, so the model writes none."
    return f"There is no summary yet. The model writes one after every {interval} results."
