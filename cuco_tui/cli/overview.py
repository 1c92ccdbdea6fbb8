"""A session's state and its best result: as fields, as JSON, and as a row among sessions."""

from collections import Counter
from typing import Any

from rich.table import Table

from cuco_tui.account import Account
from cuco_tui.describe import Fields, host_only, placing, tally, title, warnings
from cuco_tui.text import plain
from engine.history.history import branch
from engine.results.facts import baseline_of
from engine.session.jobs import jobs_of
from engine.session.liveness import live_progress
from engine.steer.review import awaiting
from engine.store import standings
from engine.store.records import Candidate, Origin, Progress
from engine.store.store import Store


def summary(store: Store, progress: Progress) -> Fields:
    candidates, setup, controls = store.candidates(), store.setup, store.controls()
    doing, account = progress.reason or progress.activity, Account.of(store)
    return [
        ("session", f"{setup.name} ({setup.workload}, --seed {setup.seed})"),
        ("state", f"{progress.state}: {doing}" if doing else progress.state),
        ("remedy", controls.halt_remedy or None),
        ("target", placing(progress.key, setup.shape)),
        ("Slurm jobs", ", ".join(job.id or job.name for job in jobs_of(store).values()) or None),
        ("sandbox", progress.unsandboxed and f"not sandboxed: {progress.unsandboxed}"),
        ("timing", progress.key.timing),
        *(("warning", each) for each in warnings(candidates)),
        ("candidates", _tried(candidates, controls.candidates)),
        ("model", account.models or None),
        ("spent", account.in_full() if account.is_used else None),
        ("trouble", account.trouble() if progress.state.is_live else None),
        ("review", None if controls.review == "none" else controls.review),
        ("pins and bans", "; ".join(map(str, controls.rules)) or None),
        *_results(store, progress, candidates),
    ]


def _ended(candidates: list[Candidate]) -> list[Candidate]:
    """As in the interface's header, the queue has not been tried."""
    waiting = {each.id for each in standings.queue(candidates)}
    return [each for each in candidates if each.id not in waiting]


def _tried(candidates: list[Candidate], budget: int) -> str:
    count, statuses = tally(_ended(candidates))
    stages = Counter(each.stage for each in standings.queue(candidates))
    ahead = ", ".join(f"{n:,} {stage}" for stage, n in stages.items())
    return f"{count} of {budget}{statuses and f': {statuses}'}{ahead and f'; besides, {ahead}'}"


def _results(store: Store, progress: Progress, candidates: list[Candidate]) -> Fields:
    best, limit = store.champion(), progress.limit
    if best is None or best.measurement is None:
        return []
    seed, zero = (standings.time_of(candidates, each) for each in (Origin.SEED, Origin.FAST_PATH))
    host = next(iter(host_only(candidates)), None)
    share = standings.share_of_limit(candidates, best, limit)
    bound = limit and ("compute" if limit.timing == limit.compute else "exchanges")
    _, over = baseline_of(store)
    is_timed = best.measurement.timing is not None
    return [
        (
            "seed",
            seed if is_timed else candidates[0].measurement and str(candidates[0].measurement),
        ),
        ("best host-only", host and _named(host)),
        ("generation 0", zero),
        ("champion", _named(best)),
        ("limit", limit and f"{limit.timing}  {bound} alone"),
        ("speed-up", f"{best.measurement.score:.2f}x over {over}" if is_timed else None),
        ("share hidden", None if share is None else f"{share:.0%}"),
        ("commit", best.commit and best.commit[:12]),
        ("branch", branch(store.setup.name, "best")),
    ]


def _named(candidate: Candidate) -> str | None:
    if (measured := candidate.measurement) is None:
        return None
    return f"{measured.timing or measured}  #{candidate.id} {title(candidate)}"


def as_json(store: Store) -> dict[str, Any]:
    progress, best, controls = live_progress(store), store.champion(), store.controls()
    account, candidates = Account.of(store), store.candidates()
    return {
        "session": store.setup.name,
        "workload": store.setup.workload,
        "state": progress.state,
        "reason": progress.reason,
        "remedy": controls.halt_remedy or None,
        "pid": progress.pid if progress.state.is_live else None,
        "target": progress.key.target,
        "link": progress.key.link,
        "ranks": progress.key.ranks,
        "shape": progress.key.shape,
        "hardware": progress.key.hardware,
        "timing": progress.key.timing,
        "candidates": store.count(),
        "tried": tally(_ended(candidates))[0],
        **account.as_json(progress.state.is_live),
        "budget": {"candidates": controls.candidates, "usd": controls.budget_usd},
        "max_calls": account.settings.max_calls,
        "unsandboxed": progress.unsandboxed,
        "warnings": warnings(candidates),
        "review": controls.review,
        "islands": controls.islands,
        "rules": [vars(each) for each in controls.rules],
        "awaiting": awaiting(store),
        "activity": progress.activity,
        "jobs": [{"slot": slot, **vars(job)} for slot, job in jobs_of(store).items()],
        "limit_ms": progress.limit.timing.ms if progress.limit else None,
        "best": best.as_json(progress.key) if best else None,
    }


def session_table(statuses: list[dict[str, Any]]) -> Table:
    names = ("session", "state", "tried", "best", "target", "timing")
    table = Table(*names, box=None, pad_edge=False, header_style="dim")
    for status in statuses:
        best = status["best"]
        cells = status | {
            "tried": f"{status['tried']} of {status['budget']['candidates']}",
            "best": _best(best) if best else "",
            "target": f"{status['target']} {status['link'] or ''}",
        }
        table.add_row(*(plain(cells[name]) for name in names))
    return table


def _best(best: dict[str, Any]) -> str:
    if best["ms"] is None:
        return f"score {best['score']:.6g}"
    return f"{best['ms']:.3f} ms {best['speedup']:.2f}x"
