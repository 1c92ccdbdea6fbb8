"""The results file: one line of JSON for each row, so that a new row is a small diff."""

import json
from pathlib import Path
from typing import Any

import click

from benchmarks.results import FOLDER
from benchmarks.rows.row import Row

MEASURED = FOLDER / "rows.json"
# Until a row has run: start-up, the final rounds and a margin, and then each candidate.
_GUESS_SECONDS = {"pcie": 45, "hbm": 80}
_CANDIDATE_SECONDS = 3.5
_MARGIN = 1.15

Results = dict[str, dict[str, Any]]


def read(path: Path) -> Results:
    try:
        results = json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError:
        results = None
    if not isinstance(results, dict) or not all(map(_is_record, results.values())):
        raise click.ClickException(f"{path} is not this benchmark's results. Name another file.")
    return results


def add(path: Path, row: Row, record: dict[str, Any]) -> None:
    """The file is replaced by a rename, so never half written."""
    short = json.loads(json.dumps(record), parse_float=lambda text: float(f"{float(text):.5g}"))
    short["shape"] = record.get("shape")
    lines = (
        f"{json.dumps(name)}:{json.dumps(each, separators=(',', ':'))}"
        for name, each in (read(path) | {str(row): short}).items()
    )
    temporary = path.with_name(f"{path.name}.new")
    temporary.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    temporary.replace(path)


def expected_seconds(results: Results, row: Row, candidates: int) -> float:
    """From the slowest of the rows most like it."""
    done = {Row.parse(name): each for name, each in results.items() if "error" not in each}
    on_link = [each for each in done if each.link == row.link]
    alike = [each for each in on_link if each.workload == row.workload] or on_link
    if not alike:
        return _GUESS_SECONDS[row.link] + _CANDIDATE_SECONDS * candidates
    return _MARGIN * max(_scaled(done[each], candidates) for each in alike)


def _scaled(record: dict[str, Any], candidates: int) -> float:
    more = max(0, candidates / record["candidates"] - 1)
    return record["seconds"] + more * record["search_seconds"]


def _is_record(entry: object) -> bool:
    return isinstance(entry, dict) and {"target", "seconds"} <= entry.keys()
