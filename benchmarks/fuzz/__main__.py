"""python -m benchmarks.fuzz [PARSER]...

It prints a row for each parser with its findings below, and fails if there is one.
"""

import math
import sys
import tempfile
import time
from collections import Counter
from contextlib import chdir

import click

from benchmarks.fuzz.parsers import parsers
from benchmarks.fuzz.trial import Trial

_COLUMNS = ("taken", "refused", "findings")


def _row(name, cells):
    click.echo(f"{name:20}" + "".join(f"{each:>10}" for each in cells))


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice([each.name for each in parsers()]))
@click.option("--seed", default=0, show_default=True)
@click.option("--damaged", default=5000, show_default=True, help="Inputs for each parser.")
@click.option("--grown", default=300, show_default=True, help="The same, of 16 kB and 64 kB.")
def main(names, seed, damaged, grown):
    total = Counter()
    _row("", (*_COLUMNS, "CPU s"))
    for parser in (each for each in parsers() if each.name in names or not names):
        trial, start = Trial(parser, seed), time.process_time()
        with tempfile.TemporaryDirectory(prefix="cuco-") as folder, chdir(folder):
            trial.damage(math.ceil(damaged * parser.share))
            trial.grow(math.ceil(grown * parser.share))
        outcomes, seconds = trial.tally.outcomes, time.process_time() - start
        _row(parser.name, (*(outcomes[each] for each in _COLUMNS), f"{seconds:.1f}"))
        total += outcomes
        for (kind, where), text in trial.tally.findings.items():
            click.echo(f"  {kind} at {where}: {text}")
    _row("all", (total[each] for each in _COLUMNS))
    sys.exit(bool(total["findings"]))


if __name__ == "__main__":
    main()
