"""How candidates and events read as text, in the commands and in the interface."""

import time
from collections import Counter
from collections.abc import Sequence

from rich.text import Text

from cuco_tui.account import counted
from cuco_tui.text import plain
from engine.evaluate.results import BLIND, Finding, Measurement, MeasurementKey
from engine.propose.knobs import describe_tuning
from engine.store.records import Candidate, Event, Operator, Origin, Status
from engine.store.standings import ranked
from engine.workload.shapes import shape_text
from engine.workload.spec import Shape

# A field whose value is None is left out.
Fields = list[tuple[str, object]]

CHAMPION, DRAFT, BY_MODEL = "★", "✎", "✦"
MARKS = {
    Status.AWAITING: ("◆", "magenta"),
    Status.QUEUED: ("·", "dim"),
    Status.RUNNING: ("▶", "cyan"),
    Status.VERIFIED: ("✓", "green"),
    Status.UNCHECKED: ("?", "yellow"),
    Status.FAILED: ("✗", "red"),
    Status.VETOED: ("⊘", "red"),
    Status.REJECTED: ("-", "dim"),
    Status.DROPPED: ("-", "dim"),
    Status.WITHDRAWN: ("-", "dim"),
}
_ROLES = {Origin.SEED: "seed", Origin.FAST_PATH: "gen 0", Origin.PERSON: "yours"}
_OPERATORS = {
    Operator.SET_UP: "the fast path's set-up, from #{parent}",
    Operator.CONVERT: "the fast path's conversion, from #{parent}",
    Operator.REWRITE: "a rewrite of #{parent}",
    Operator.DIFF: "a diff to #{parent}",
    Operator.CROSSOVER: "a crossover of #{parent} and #{mate}",
    Operator.REPAIR: "a repair of #{parent}",
}
_REFUSAL = "the model refused"  # how the engine begins the reason


def placing(key: MeasurementKey, overrides: Shape) -> str:
    if key.is_scored:
        return f"scored by {key.hardware}"
    link = f", {key.link} link" if key.link else ""
    shape = f", with {shape_text(overrides)}" if overrides else ""
    return f"{key.target}{link}, {counted(key.ranks, 'rank')} on {key.hardware}{shape}"


def finding(value: Finding) -> str:
    says_line = not value.line or f"line {value.line}" in value.message
    return f"{value.kind}: {'' if says_line else f'line {value.line}: '}{value.message}"


def title(candidate: Candidate) -> str:
    summary = candidate.directive.summary() if candidate.directive else ""
    is_unstated = candidate.model and not candidate.has_code and not summary
    name = "no directive" if is_unstated else summary
    return " ".join(filter(None, (name, describe_tuning(candidate.knobs), role(candidate))))


def role(candidate: Candidate, is_short: bool = False) -> str:
    """Where it came from, if that is not the rules."""
    word = "set-up" if candidate.operator is Operator.SET_UP else _ROLES.get(candidate.origin)
    if candidate.model and is_short:
        return f"({word}) {BY_MODEL}" if word else BY_MODEL
    if candidate.model:
        word = f"model's {word or candidate.operator}"
    return f"({word})" if word else ""


def operation(candidate: Candidate) -> str | None:
    """How it comes from its parents."""
    return candidate.operator and _OPERATORS[candidate.operator].format_map(candidate._asdict())


def task(draft: Candidate) -> str:
    return "writing code" if draft.directive else "stating a directive"


def is_refused(candidate: Candidate) -> bool:
    is_dropped = bool(candidate.model) and candidate.status is Status.DROPPED
    return is_dropped and (candidate.reason or "").startswith(_REFUSAL)


def outcome(candidate: Candidate) -> str:
    """Its status; for a failure, the kind."""
    if is_refused(candidate):
        return "refused"
    if candidate.is_draft and candidate.status is Status.QUEUED:
        return "draft"
    return candidate.findings[0].kind if candidate.status is Status.FAILED else candidate.status


def verdict(candidate: Candidate, is_champion: bool) -> Text:
    if is_champion:
        return Text(f"{CHAMPION} best", "bold yellow")
    mark, style = MARKS[candidate.status]
    return plain(f"{mark} {outcome(candidate)}", style)


def when(seconds: float) -> str:
    return time.strftime("%b %d %H:%M:%S", time.localtime(seconds))


def event(value: Event) -> str:
    text = f"note: {value.text}" if value.kind == "note" else value.text
    return f"{text} (undone)" if value.is_undone else text


def result(measured: Measurement) -> str:
    """Its one figure, in few characters."""
    return f"{measured.score:.2f}x" if measured.timing else str(measured)


def tally(candidates: Sequence[Candidate]) -> tuple[int, str]:
    """How many count against the budget, and what came of them."""
    counts = Counter(each.status for each in candidates if each.is_counted)
    return counts.total(), ", ".join(f"{counts[s]:,} {s}" for s in Status if counts[s])


def host_only(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Those that need no device API, best first."""
    return ranked(
        c for c in candidates if c.score and c.directive and not c.directive.backend.on_device
    )


def warnings(candidates: Sequence[Candidate]) -> list[str]:
    """About the seed's own check."""
    return [f.message for seed in candidates[:1] for f in seed.findings if f.kind == BLIND]


def reason(candidate: Candidate) -> str | None:
    if candidate.is_vetoed and candidate.veto is None:
        return "it descends from a vetoed candidate"
    return candidate.veto or candidate.reason
