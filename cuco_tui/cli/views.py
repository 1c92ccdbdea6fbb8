"""The command line's tables and summaries."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from rich.table import Table
from rich.text import Text

from cuco_tui import calls
from cuco_tui.account import Account, cost
from cuco_tui.describe import Fields, placing, title, verdict, warnings, when
from cuco_tui.text import plain
from engine.session import standings
from engine.session.calls import Call
from engine.session.history import branch
from engine.session.jobs import jobs_of
from engine.session.records import Candidate, Origin, Progress, Status
from engine.session.store import Store

WIDE = 115  # columns that the full table needs


def candidate_table(candidates: Iterable[Candidate], store: Store, wide: bool) -> Table:
    champion = store.champion()
    table = Table(box=None, pad_edge=False, header_style="dim")
    columns = ["id", "status", "ms", "speed-up", "directive"]
    if wide:
        columns = [
            "id",
            "island",
            "parent",
            "status",
            "ms",
            "95%",
            "speed-up",
            "commit",
            "directive",
        ]
    key = store.progress().key
    if key.is_scored:
        columns = [{"ms": "score"}.get(n, n) for n in columns if n not in ("95%", "speed-up")]
    modelled = key.is_modelled
    columns = [name for name in columns if not (modelled and name == "95%")]
    for name in columns:
        is_text = name in ("status", "commit", "directive")
        table.add_column(
            "modelled ms" if modelled and name == "ms" else name,
            justify="left" if is_text else "right",
            no_wrap=name != "directive",
        )
    for each in candidates:
        cells = _cells(each, champion is not None and each.id == champion.id)
        table.add_row(*(cells.get(name, "") for name in columns))
    return table


def _cells(candidate: Candidate, is_champion: bool) -> dict[str, Text | str]:
    cells: dict[str, Text | str] = {
        "id": str(candidate.id),
        "island": "" if candidate.island is None else str(candidate.island),
        "parent": str(candidate.parent or ""),
        "status": verdict(candidate, is_champion),
        "commit": (candidate.commit or "")[:8],
        "directive": plain(title(candidate)),
    }
    if (measured := candidate.measurement) and not measured.timing:
        cells["score"] = f"{measured.score:.6g}"
    elif measured and measured.timing:
        ms, low, high = measured.timing
        cells |= {"ms": f"{ms:.3f}", "95%": f"{low:.3f}-{high:.3f}" if low < high else ""}
        cells["speed-up"] = f"{measured.score:.2f}x"
    return cells


def summary(store: Store, progress: Progress) -> Fields:
    candidates, setup, controls = store.candidates(), store.setup, store.controls()
    counts = Counter(each.status for each in candidates if each.is_counted)
    tally = ", ".join(f"{counts[status]} {status}" for status in Status if counts[status])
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
        ("candidates", f"{counts.total()} of {controls.candidates}: {tally}"),
        ("model", account.models or None),
        ("spent", account.in_full() if account.is_used else None),
        ("trouble", account.trouble() if progress.state.is_live else None),
        ("review", None if controls.review == "none" else controls.review),
        ("pins and bans", "; ".join(map(str, controls.rules)) or None),
        *_results(store, progress, candidates),
    ]


def _results(store: Store, progress: Progress, candidates: list[Candidate]) -> Fields:
    best, limit = store.champion(), progress.limit
    if best is None or best.measurement is None:
        return []
    seed, zero = (standings.time_of(candidates, each) for each in (Origin.SEED, Origin.FAST_PATH))
    hosts = (c for c in candidates if c.score and c.directive and not c.directive.backend.on_device)
    host = next(iter(standings.ranked(hosts)), None)
    share = standings.share_of_limit(candidates, best, limit)
    bound = limit and ("compute" if limit.timing == limit.compute else "exchanges")
    over = "the seed" if seed else "generation 0"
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


def call_lines(every: list[Call], width: int) -> Iterator[Text]:
    """Laid out by hand, since Rich takes seconds over a table of thousands."""
    names = ["call", "state", "purpose", "for", "model", "in", "out", "cost", "s", "problem"]
    names = [name for name in names if name != "model" or width >= WIDE]
    rows = [{name: Text(name, "dim") for name in names}, *map(calls.cells, every)]
    rooms = {name: max(row[name].cell_len for row in rows) for name in names}
    for row in rows:
        for name in names[:-1]:
            is_figure = name in ("call", "in", "out", "cost", "s")
            row[name].align("right" if is_figure else "left", rooms[name])
        line = Text("  ").join(row[name] for name in names)
        line.truncate(width, overflow="ellipsis")
        line.rstrip()
        yield line


def call_fields(call: Call, store: Store) -> Fields:
    seconds = calls.seconds(call)
    return [
        ("call", f"{call.id} of session {store.setup.name}"),
        ("state", plain(*calls.state(call))),
        ("problem", call.problem),
        ("purpose", f"{call.purpose} for #{call.candidate}" if call.candidate else call.purpose),
        ("model", call.model),
        ("sent", call.started and f"{when(call.started)}, for {seconds:.1f} s"),
        ("tokens", calls.tokens(call)),
        ("cost", cost([call]) or None),
        ("prompt", call.started and f"cuco calls {call.id} --session {store.setup.name} --prompt"),
    ]


def _best(best: dict[str, Any]) -> str:
    if best["ms"] is None:
        return f"score {best['score']:.6g}"
    return f"{best['ms']:.3f} ms {best['speedup']:.2f}x"


def session_table(statuses: list[dict[str, Any]]) -> Table:
    names = ("session", "state", "candidates", "best", "target", "timing")
    table = Table(*names, box=None, pad_edge=False, header_style="dim")
    for status in statuses:
        best = status["best"]
        cells = status | {
            "best": _best(best) if best else "",
            "target": f"{status['target']} {status['link'] or ''}",
        }
        table.add_row(*(plain(cells[name]) for name in names))
    return table
