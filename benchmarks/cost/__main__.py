"""What the engine itself costs, with an evaluator and a model that answer at once.

It prints the tables of docs/benchmarks.md, which has the method.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from benchmarks.cost import own
from benchmarks.cost.meter import Run, disk
from benchmarks.cost.peer import peer_name, run_peer
from benchmarks.cost.tables import Search, commands_table, searches_table


def _count(name: str, default: int, what: str) -> Callable[[Callable], Callable]:
    return click.option(name, type=click.IntRange(0), default=default, show_default=True, help=what)


@click.command(help=__doc__)
@_count("--rules", 10_000, "Candidates by the rules; 0 leaves that search out.")
@_count("--model", 1_000, "Candidates by a model.")
@_count("--peer", 1_000, "Candidates by OpenEvolve.")
@click.option(
    "--peer-python",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The Python of a virtual environment that has `openevolve`. Without it, that is left out.",
)
@click.option(
    "--keep",
    type=click.Path(file_okay=False, path_type=Path),
    help="A new folder in which to run, and to leave the sessions. [default: a temporary one]",
)
def main(rules: int, model: int, peer: int, peer_python: Path | None, keep: Path | None) -> None:
    plan = [("rules", "Rules", rules, own.run_rules), ("model", "A model", model, own.run_model)]
    if peer_python:
        plan.append(
            ("peer", peer_name(peer_python), peer, partial(run_peer, peer_python.absolute()))
        )
    if keep and keep.exists():
        raise click.BadParameter(f"{keep} is there already. Name a new one", param_hint="--keep")
    with tempfile.TemporaryDirectory(prefix="cuco-cost-") as scratch:
        root = (keep or Path(scratch)).absolute()
        root.mkdir(parents=True, exist_ok=True)
        searches = [_search(root / key, *rest) for key, *rest in plan if rest[1]]
        click.echo(searches_table(searches, has_peer=bool(peer_python and peer)))
        if rules:
            click.echo(f"\n{commands_table(own.time_commands(root / 'rules', rules), rules)}")


def _search(folder: Path, name: str, count: int, run: Callable[[Path, int], Run]) -> Search:
    click.echo(f"{name}: {count:,} candidates", err=True)
    return Search(name, count, run(folder, count), disk(folder))


if __name__ == "__main__":
    main()
