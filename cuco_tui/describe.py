"""How candidates and events read as text, in the commands and in the interface."""

import shlex
import time
from collections.abc import Sequence
from pathlib import PurePath

from rich.text import Text

from cuco_tui import calls
from cuco_tui.account import cost
from cuco_tui.text import plain
from engine.evaluate.results import Finding, Measurement, MeasurementKey
from engine.propose.knobs import describe_tuning
from engine.resources import bundled
from engine.session.calls import Call
from engine.session.records import SEED_ID, Candidate, Event, Operator, Origin, Status
from engine.session.restore import workload_of
from engine.session.store import Store
from engine.standalone.judged import BLIND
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
    return f"{key.target}{link}, {key.ranks} rank{'s' * (key.ranks != 1)} on {key.hardware}{shape}"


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


def details(candidate: Candidate, store: Store) -> Fields:
    progress, champion, measured = store.progress(), store.champion(), candidate.measurement
    key, asked = progress.key, store.calls.about(candidate.id)
    steering = (each for each in store.journal.about(candidate.id) if each.actor == "person")
    return [
        ("candidate", f"{candidate.id} of session {store.setup.name}"),
        ("status", verdict(candidate, champion is not None and champion.id == candidate.id)),
        ("reason", reason(candidate)),
        ("origin", candidate.origin),
        ("model", candidate.model),
        ("operator", operation(candidate)),
        ("island", ", ".join(map(str, _islands(candidate))) or None),
        ("parent", candidate.parent),
        ("other parent", candidate.mate),
        ("directive", candidate.directive and str(candidate.directive).replace(",", " ")),
        ("knobs", describe_tuning(candidate.knobs) or None),
        ("rationale", candidate.rationale or None),
        *(_figures(measured, key, store) if measured else ()),
        ("target", placing(key, store.setup.shape)),
        ("toolchain", key.toolchain),
        ("sandbox", progress.unsandboxed and f"not sandboxed: {progress.unsandboxed}"),
        ("commit", candidate.commit),
        ("calls", "\n".join(map(_call, asked)) or None),
        ("cost", cost(asked) or None),
        *(("finding", finding(each)) for each in candidate.findings),
        *(("steering", f"{when(each.time)}  {event(each)}") for each in steering),
        ("commands", "\n".join(commands(candidate, store)) or None),
        ("log", store.log(candidate.id).strip() or None),
    ]


def _figures(measured: Measurement, key: MeasurementKey, store: Store) -> Fields:
    if measured.timing is None:
        return [("score", f"{measured.score:.8g}, {key.timing}")]
    baseline = "the seed" if store.candidate(SEED_ID).measurement else "generation 0"
    return [
        ("time", f"{measured.timing}, {key.timing}"),
        ("speed-up", f"{measured.score:.2f}x over {baseline}"),
    ]


def result(measured: Measurement) -> str:
    """Its one figure, in few characters."""
    return f"{measured.score:.2f}x" if measured.timing else str(measured)


def warnings(candidates: Sequence[Candidate]) -> list[str]:
    """About the seed's own check."""
    return [f.message for seed in candidates[:1] for f in seed.findings if f.kind == BLIND]


def _call(call: Call) -> str:
    cells = {name: text.plain for name, text in calls.cells(call).items()}
    figures = cells["out"] and f"{cells['in']} tokens in, {cells['out']} out", cells["cost"]
    parts = f"{call.id} {cells['state']}", f"for {call.purpose}", *figures, cells["problem"]
    return ", ".join(filter(None, parts))


def commands(candidate: Candidate, store: Store) -> list[str]:
    """Those that judge it again as the session did, and that take it."""
    if not candidate.has_code:
        return []
    setup, key = store.setup, store.progress().key
    file = f"candidate-{candidate.id}{PurePath(setup.source).suffix}"
    placed: dict[str, object] = {"target": key.target, "link": key.link}
    flags = (setup.placing.flags() if setup.placing else placed) | {
        "ranks": key.ranks,
        "shape": shape_text(setup.shape) or None,
        "seed": setup.seed,
    }
    if key.is_scored:
        flags = {"ranks": key.ranks if workload_of(store).is_cuda else None}
    options = [f"--{name}={value}" for name, value in flags.items() if value is not None]
    lines = [
        f"cuco show {candidate.id} --session {setup.name} --source > {shlex.quote(file)}",
        shlex.join(["cuco", "check", *_workload(store), file, *options]),
    ]
    if candidate.commit:
        path = f":/{setup.path_of(setup.source)}"
        lines.append(shlex.join(["git", "checkout", candidate.commit[:12], "--", path]))
    return lines


def _workload(store: Store) -> list[str]:
    """As `cuco check` takes it in the repository's root."""
    if store.setup.given:
        return [each.replace(f"{store.root}/", "./") for each in workload_of(store).named]
    return [_folder(store)]


def _folder(store: Store) -> str:
    folder = PurePath(store.setup.folder or store.root / store.setup.git.folder)
    if folder.parent == bundled("workloads"):
        return folder.name
    return (
        f"./{folder.relative_to(store.root)}" if folder.is_relative_to(store.root) else str(folder)
    )


def _islands(candidate: Candidate) -> list[int]:
    return [each for each in (candidate.island, *candidate.visits) if each is not None]


def reason(candidate: Candidate) -> str | None:
    if candidate.is_vetoed and candidate.veto is None:
        return "it descends from a vetoed candidate"
    return candidate.veto or candidate.reason
