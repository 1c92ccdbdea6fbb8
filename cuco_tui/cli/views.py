"""The command line's tables of candidates and calls."""

from collections.abc import Iterable, Iterator

from rich.table import Table
from rich.text import Text

from cuco_tui import calls
from cuco_tui.account import cost
from cuco_tui.describe import Fields, title, verdict, when
from cuco_tui.text import plain
from engine.store.calls import Call
from engine.store.records import Candidate
from engine.store.store import Store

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
