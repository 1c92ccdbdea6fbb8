"""One row: the search, and then its results timed afresh."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.rows import search
from benchmarks.rows.figures import PROBES, figures, link_bytes, link_use
from benchmarks.rows.host_only import HostOnly, Program
from benchmarks.rows.row import Row
from benchmarks.rows.timers import Card, Model
from engine.errors import CucoError
from engine.evaluate.results import RejectedError
from engine.propose.knobs import knobs_of
from engine.propose.lowering import limit_probes
from engine.store import standings
from engine.store.records import SEED_ID, Candidate, Origin
from engine.store.store import Store

Record = dict[str, Any]


@dataclass(frozen=True)
class Options:
    target: str
    candidates: int
    cache: Path
    keep: Path | None


def measure(
    row: Row, record: Record, options: Options, following: Row | None, limit: float | None
) -> None:
    """Fills `record` as it goes, so that a row which fails keeps what it had."""
    timer = Model(row) if options.target == "emulator" else Card(row, options.cache)
    with closing(timer), tempfile.TemporaryDirectory() as folder:
        record |= vars(timer.cascade.key) | {"nodes": timer.cascade.target.nodes}
        project = search.new_project(Path(folder), options.cache)
        # The cores are idle while a search starts up.
        if following:
            timer.prepare_row(following)
        rivals = HostOnly(timer.cascade) if row.link == "hbm" else None
        for program in rivals.openings() if rivals else ():
            timer.cascade.prepare(program.source)
        try:
            seconds = search.search(project, row, options.target, options.candidates, limit)
        finally:
            if options.keep:
                search.keep(project, options.keep / str(row).replace("/", "-"))
        with closing(project.open(None)) as store:
            record |= search.tally(project, store, seconds)
            passed = (store.source(each.id) for each in store.candidates() if each.admitted)
            record["cache"] = timer.cache_state(passed)
            _time_afresh(row, record, store, timer, rivals)


def _time_afresh(
    row: Row, record: Record, store: Store, timer: Card | Model, rivals: HostOnly | None
) -> None:
    programs, probes = _finalists(store, timer), _probes(store, timer)
    record["transport"] = store.progress().limit.transport
    start = time.monotonic()
    with ThreadPoolExecutor(1) as background:  # it ends before the rounds that count
        moved = background.submit(_traced_bytes, row, probes["exchanges alone"])
        timer.begin(len(programs) + len(probes) + 2 * bool(rivals))
        if rivals:
            known = _host_only_results(store)
            programs["seed"] = _program(store, store.candidate(SEED_ID))
            programs["best host-only"] = rivals.best(known, programs["champion"])
            record["host_only"] = {
                "tried": len(rivals.scores),
                "by_the_search": len(known),
                "failed": sum(score is None for score in rivals.scores.values()),
            }
    record["directives"] = {n: p.directive and str(p.directive) for n, p in programs.items()}
    record["knobs"] = {name: knobs_of(each.source) for name, each in programs.items()}
    record["champion_status"] = store.champion().status
    record["preparing_seconds"] = time.monotonic() - start
    sources = {name: each.source for name, each in programs.items()}
    times = timer.side_by_side(sources.values(), probes.values())
    record |= figures({name: times[source] for name, source in (sources | probes).items()})
    size, ms = moved.result(), record["ms"]["exchanges alone"].ms
    record["link_gb_per_s"] = size and size / ms / 1e6
    if row.link == "pcie" and isinstance(timer, Card):
        with suppress(RejectedError):  # a shared card's hang is no reason to lose the row
            record["link_use"] = link_use(timer.cascade.profile(sources["champion"]))


def _finalists(store: Store, timer: Card | Model) -> dict[str, Program]:
    if store.progress().key != timer.cascade.key:
        cause = f"the search ran on {store.progress().key}, and not on {timer.cascade.key}"
        raise CucoError(cause, "Check that `cuco` is this checkout's.")
    zero = standings.baseline(store.candidates(), Origin.FAST_PATH)
    if not zero or not zero.admitted:
        why = zero.findings[0].message if zero and zero.findings else "it was not tried"
        raise CucoError(f"there is no generation 0: {why}", "--keep saves its log.")
    return {"generation 0": _program(store, zero), "champion": _program(store, store.champion())}


def _probes(store: Store, timer: Card | Model) -> dict[str, str]:
    if (limit := store.progress().limit) is None:
        warnings = (each.text for each in store.journal.events() if each.kind == "warning")
        raise CucoError("the search has no limit", "Mend its probes.", "\n".join(warnings))
    workload, lacking = timer.cascade.workload, timer.cascade.target.lacking
    compute, exchanges = limit_probes(workload.seed, workload.spec.schedule, lacking)
    return dict(zip(PROBES, (compute, exchanges[limit.transport]), strict=True))


def _host_only_results(store: Store) -> dict[Program, float | None]:
    """The seed is one of them. One that failed in the search gets another try."""
    return {
        _program(store, each): each.score
        for each in store.candidates()
        if each.score and not (each.directive and each.directive.backend.on_device)
    }


def _program(store: Store, candidate: Candidate) -> Program:
    return Program(store.source(candidate.id), candidate.directive)


def _traced_bytes(row: Row, probe: str) -> float | None:
    """None if the emulator cannot run it, which is no reason to lose the row."""
    try:
        with closing(Model(row)) as model:
            return link_bytes(model.cascade.trace(probe, primed=True), row.link)
    except (CucoError, RejectedError):
        return None
