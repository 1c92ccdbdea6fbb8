"""The search on each workload and link, a row at a time. docs/benchmarks.md has the method."""

import subprocess
import sys
import time
import traceback
from pathlib import Path
from typing import Any

import click

from benchmarks.results import FILE
from benchmarks.rows import ledger
from benchmarks.rows.measure import Options, Record, measure
from benchmarks.rows.row import NAMES, Row
from benchmarks.rows.table import table
from engine.errors import CucoError
from engine.evaluate.build import default_cache
from engine.evaluate.results import RejectedError
from engine.machine.gpus import find_gpus
from engine.machine.toolchain import find_toolchain

_MODELLED = Path("rows-modelled.json")
_FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)
_DETAIL_CHARACTERS = 2000
_CHECKOUT = Path(__file__).parents[2]


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command("table")
@click.option("--results", "path", type=FILE, default=ledger.MEASURED)
def print_table(path: Path) -> None:
    """Print the manual's table."""
    click.echo(table(ledger.read(path)))


@main.command(epilog="\b\n" + "\n".join(NAMES))
@click.argument("names", metavar="[ROW]...", nargs=-1)
@click.option("--target", type=click.Choice(["shared-gpu", "emulator"]), default="shared-gpu")
@click.option(
    "--results",
    "path",
    type=click.Path(dir_okay=False, path_type=Path),
    help=f"[default: benchmarks/measured/rows.json; on the emulator, {_MODELLED}]",
)
@click.option("--seconds", type=click.FloatRange(0), help="Start no row that would end later.")
@click.option("--candidates", type=click.IntRange(2), default=20, show_default=True)
@click.option("--again", is_flag=True, help="Replace rows that are there.")
@click.option("--keep", type=_FOLDER, help="Save each search's candidates and champion here.")
@click.option("--cache", type=_FOLDER, help="The builds that rows share.  [default: the user's]")
def run(
    names: tuple[str, ...],
    path: Path | None,
    seconds: float | None,
    again: bool,
    cache: Path | None,
    **flags: Any,
) -> None:
    """Run each ROW that has no result yet: WORKLOAD[@SHAPE]/LINK[/RANKS[/NODES]], or all below.

    A row that failed is tried again only if it is named. Exits with 1 if one fails.
    """
    deadline = None if seconds is None else time.monotonic() + seconds
    options = Options(cache=cache or default_cache().resolve() / "rows", **flags)
    path = path or (_MODELLED if options.target == "emulator" else ledger.MEASURED)
    try:
        rows = _rows_due(names, ledger.read(path), options.target, again)
    except CucoError as error:
        raise click.UsageError(f"{error.cause}. {error.remedy}") from None
    for folder in (options.cache, path.parent):
        folder.mkdir(parents=True, exist_ok=True)
    has_failed = False
    for row, following in zip(rows, [*rows[1:], None], strict=False):
        left = deadline and deadline - time.monotonic()
        expected = ledger.expected_seconds(ledger.read(path), row, options.candidates)
        if left is not None and expected > left:
            click.echo(f"{row}: left for later, as it needs about {expected:.0f} s", err=True)
        elif record := _attempt(row, options, following, left):
            ledger.add(path, row, record)
            has_failed |= "error" in record
            ending = record.get("error", "done")
            click.echo(f"{row}, after {record['seconds']:.0f} s: {ending}", err=True)
    click.echo(table(ledger.read(path)))
    sys.exit(has_failed)


def _rows_due(
    names: tuple[str, ...], results: ledger.Results, target: str, again: bool
) -> list[Row]:
    rows = dict.fromkeys(map(Row.parse, names or NAMES))
    if any(each["target"] != target for each in results.values()):
        raise CucoError("these results are from another target", "Name another --results file.")
    if target != "emulator":  # or else every row would be recorded as failing
        find_gpus()
        find_toolchain()
    settled = {name for name, each in results.items() if not (names and "error" in each)}
    return [row for row in rows if again or str(row) not in settled]


def _attempt(
    row: Row, options: Options, following: Row | None, left: float | None
) -> Record | None:
    record, start = {"target": options.target}, time.monotonic()
    try:
        measure(row, record, options, following, left)
    except subprocess.TimeoutExpired:
        click.echo(f"{row}: left for later, as the time ran out", err=True)
        return None
    except CucoError as error:
        record["error"] = _with_detail(error.cause, error.detail)
    except RejectedError as error:
        record["error"] = _with_detail(f"{error.finding.kind}: {error}", error.log)
    except Exception as error:  # noqa: BLE001 (the other rows are still worth their GPU time)
        record["error"] = _with_detail(repr(error), traceback.format_exc())
    return record | {"seconds": time.monotonic() - start}


def _with_detail(cause: str, detail: str) -> str:
    """The results are committed, so paths are from the checkout's root."""
    return f"{cause}\n{detail[-_DETAIL_CHARACTERS:]}".strip().replace(f"{_CHECKOUT}/", "")


if __name__ == "__main__":
    main()
