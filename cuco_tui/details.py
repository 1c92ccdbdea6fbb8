"""All that is known of one candidate, for `cuco show` and the page."""

import shlex
from pathlib import PurePath

from cuco_tui import calls, describe
from cuco_tui.account import cost
from cuco_tui.describe import Fields
from engine.evaluate.results import Measurement, MeasurementKey
from engine.propose.knobs import describe_tuning
from engine.resources import bundled
from engine.results.facts import baseline_of
from engine.session.restore import workload_of
from engine.store.calls import Call
from engine.store.records import Candidate
from engine.store.store import Store
from engine.workload.shapes import shape_text


def details_of(candidate: Candidate, store: Store) -> Fields:
    progress, champion, measured = store.progress(), store.champion(), candidate.measurement
    key, asked = progress.key, store.calls.about(candidate.id)
    steering = (each for each in store.journal.about(candidate.id) if each.actor == "person")
    return [
        ("candidate", f"{candidate.id} of session {store.setup.name}"),
        (
            "status",
            describe.verdict(candidate, champion is not None and champion.id == candidate.id),
        ),
        ("reason", describe.reason(candidate)),
        ("origin", candidate.origin),
        ("model", candidate.model),
        ("operator", describe.operation(candidate)),
        ("island", ", ".join(map(str, _islands(candidate))) or None),
        ("parent", candidate.parent),
        ("other parent", candidate.mate),
        ("directive", candidate.directive and str(candidate.directive).replace(",", " ")),
        ("knobs", describe_tuning(candidate.knobs) or None),
        ("rationale", candidate.rationale or None),
        *(_figures(measured, key, store) if measured else ()),
        ("target", describe.placing(key, store.setup.shape)),
        ("toolchain", key.toolchain),
        ("sandbox", progress.unsandboxed and f"not sandboxed: {progress.unsandboxed}"),
        ("commit", candidate.commit),
        ("calls", "\n".join(map(_call, asked)) or None),
        ("cost", cost(asked) or None),
        *(("finding", describe.finding(each)) for each in candidate.findings),
        *(("steering", f"{describe.when(each.time)}  {describe.event(each)}") for each in steering),
        ("commands", "\n".join(_commands(candidate, store)) or None),
        ("log", store.log(candidate.id).strip() or None),
    ]


def _figures(measured: Measurement, key: MeasurementKey, store: Store) -> Fields:
    if measured.timing is None:
        return [("score", f"{measured.score:.8g}, {key.timing}")]
    _, baseline = baseline_of(store)
    return [
        ("time", f"{measured.timing}, {key.timing}"),
        ("speed-up", f"{measured.score:.2f}x over {baseline}"),
    ]


def _call(call: Call) -> str:
    cells = {name: text.plain for name, text in calls.cells(call).items()}
    figures = cells["out"] and f"{cells['in']} tokens in, {cells['out']} out", cells["cost"]
    parts = f"{call.id} {cells['state']}", f"for {call.purpose}", *figures, cells["problem"]
    return ", ".join(filter(None, parts))


def _commands(candidate: Candidate, store: Store) -> list[str]:
    """Those that judge it again as the session did, and that take it."""
    if not candidate.has_code:
        return []
    setup, key = store.setup, store.progress().key
    file = f"candidate-{candidate.id}{PurePath(setup.source).suffix}"
    placed: dict[str, object] = {"target": key.target, "link": key.link}
    flags = (setup.placing.flags() if setup.placing else placed) | {
        "ranks": key.ranks,
        "shape": shape_text(setup.shape) or None,
        "seed": setup.seed % 2**32,  # `cuco run` takes any number, and `cuco check` does not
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
