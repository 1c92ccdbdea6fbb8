"""How candidates and events read as text, in the commands and in the interface."""

import shlex
import time
from pathlib import PurePath

from rich.text import Text

from cuco_tui.text import plain
from engine.evaluate.results import Finding, MeasurementKey
from engine.resources import bundled
from engine.session.records import Candidate, Event, Origin, Status
from engine.session.store import Store

# A field whose value is None is left out.
Fields = list[tuple[str, object]]

CHAMPION = "★"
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
ROLES = {Origin.SEED: "(seed)", Origin.FAST_PATH: "(gen 0)", Origin.PERSON: "(yours)"}


def placing(key: MeasurementKey) -> str:
    link = f", {key.link} link" if key.link else ""
    return f"{key.target}{link}, {key.ranks} rank{'s' * (key.ranks != 1)} on {key.hardware}"


def finding(value: Finding) -> str:
    says_line = not value.line or f"line {value.line}" in value.message
    return f"{value.kind}: {'' if says_line else f'line {value.line}: '}{value.message}"


def title(candidate: Candidate) -> str:
    summary = candidate.directive.summary() if candidate.directive else ""
    return f"{summary} {ROLES.get(candidate.origin, '')}".strip()


def outcome(candidate: Candidate) -> str:
    """Its status; for a failure, the kind."""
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
    key, champion, measured = store.progress().key, store.champion(), candidate.measurement
    steering = (each for each in store.journal.about(candidate.id) if each.actor == "person")
    return [
        ("candidate", f"{candidate.id} of session {store.setup.name}"),
        ("status", verdict(candidate, champion is not None and champion.id == candidate.id)),
        ("reason", reason(candidate)),
        ("origin", candidate.origin),
        ("island", ", ".join(map(str, _islands(candidate))) or None),
        ("parent", candidate.parent),
        ("directive", candidate.directive and str(candidate.directive).replace(",", " ")),
        ("rationale", candidate.rationale),
        ("time", measured and f"{measured.timing}, {key.timing}"),
        ("speed-up", measured and f"{measured.score:.2f}x over the baseline"),
        ("target", placing(key)),
        ("toolchain", key.toolchain),
        ("commit", candidate.commit),
        *(("finding", finding(each)) for each in candidate.findings),
        *(("steering", f"{when(each.time)}  {event(each)}") for each in steering),
        ("commands", "\n".join(commands(candidate, store)) or None),
        ("log", store.log(candidate.id).strip() or None),
    ]


def commands(candidate: Candidate, store: Store) -> list[str]:
    """Those that judge it again as the session did, and that take it."""
    if not candidate.has_code:
        return []
    setup, key = store.setup, store.progress().key
    file = f"candidate-{candidate.id}{PurePath(setup.source).suffix}"
    flags = vars(setup.placing) if setup.placing else {"target": key.target, "link": key.link}
    flags = flags | {"ranks": key.ranks, "seed": setup.seed}
    options = [f"--{name}={value}" for name, value in flags.items() if value is not None]
    lines = [
        f"cuco show {candidate.id} --session {setup.name} --source > {shlex.quote(file)}",
        shlex.join(["cuco", "check", _workload(store), file, *options]),
    ]
    if candidate.commit:
        path = f":/{setup.path_of(setup.source)}"
        lines.append(shlex.join(["git", "checkout", candidate.commit[:12], "--", path]))
    return lines


def _workload(store: Store) -> str:
    """As `cuco check` takes it in the repository's root."""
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
