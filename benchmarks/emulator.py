"""The emulator's speed, and the race check on all that the rules can write. It needs no GPU.

python -m benchmarks.emulator [speed] [demo] [directives] [mutants]     JSON on stdout
"""

import json
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Any

import click

from benchmarks.covering import covering
from benchmarks.mutations import RELAY, mutants, one_of_each_kind
from engine.emulate.race import Layout, RaceCheck
from engine.emulate.run import Limits
from engine.emulate.toolkit import Toolkit
from engine.evaluate.build import default_cache
from engine.evaluate.results import Finding, RejectedError
from engine.propose.coverage import design_space
from engine.propose.knobs import find_knobs, retune
from engine.propose.lowering import lower
from engine.space.directive import Directive
from engine.workload.load import Workload, bundled_names, load_workload

MOE = load_workload("moe")
CUCO = [sys.executable, "-c", "from cuco_tui.cli import main; main()"]
SPEED_SAMPLE = 24


def race_check(
    workload: Workload, ranks: int, cache: Path | None = None, nodes: int = 1
) -> closing[RaceCheck]:
    toolkit = Toolkit(cache or default_cache())
    return closing(RaceCheck(toolkit, workload, Layout(ranks, nodes), 1, Limits()))


def lowered(workload: Workload, directive: Directive) -> str:
    assert workload.spec.schedule
    return lower(workload.seed, workload.spec.schedule, directive)


def nodes_for(directive: Directive, ranks: int) -> int:
    """Two where that gives a hybrid both of its halves to use."""
    return 2 if directive.backend.uses_gin and ranks % 2 == 0 else 1


def with_knobs(source: str, seed: int | str) -> str:
    """Drawn by lot, but with pieces small enough for a check shape to have several."""
    rng = random.Random(seed)
    drawn = {name: rng.choice(knob.options) for name, knob in find_knobs(source).items()}
    return retune(source, drawn | {"kTilesPerPiece": 1})


def first_finding(races: RaceCheck, source: str) -> Finding | None:
    try:
        races.check(source)
    except RejectedError as error:
        return error.finding
    return None


def seconds_for(check: Callable[[str], object], source: str) -> float:
    start = time.monotonic()
    check(source)
    return round(time.monotonic() - start, 2)


def speed() -> dict[str, Any]:
    """From an empty cache. Candidates go one at a time, after the seed."""
    directives = random.Random(1).sample(design_space({}, {}), SPEED_SAMPLE)
    with tempfile.TemporaryDirectory() as cache, race_check(MOE, 2, Path(cache)) as races:
        first = seconds_for(races.check, MOE.seed)
        each = [seconds_for(races.check, lowered(MOE, directive)) for directive in directives]
    return {
        "cores": len(os.sched_getaffinity(0)),
        "emulator_build_and_seed_seconds": first,
        "median_seconds": round(median(each), 2),
        "most_seconds": max(each),
        "largest_process_mb": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024,
    }


def demo() -> dict[str, Any]:
    """From an empty cache, until the progress shows a speed-up."""
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"XDG_CACHE_HOME": folder, "TMPDIR": folder}
        command = [*CUCO, "demo", "--target", "emulator"]
        start, first = time.monotonic(), None
        with subprocess.Popen(
            command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as process:
            for line in process.stderr or ():
                print(line, end="", file=sys.stderr)
                if not first and (found := re.search(r"([\d.]+)x", line)) and float(found[1]) > 1:
                    first = round(time.monotonic() - start, 1)
    return {"first_improvement_seconds": first, "seconds": round(time.monotonic() - start, 1)}


def directives() -> dict[str, Any]:
    """Every pair of values on every workload. The rank counts take turns."""
    checked, findings = Counter[str](), {}
    for seed, workload in enumerate(map(load_workload, bundled_names())):
        space = covering(design_space({}, {}, workload.spec.schedule), 2, seed)
        for index, directive in enumerate(space):
            ranks = 4 if directive.backend == "hybrid" else 2 + index % 3
            source = with_knobs(lowered(workload, directive), str(directive))
            with race_check(workload, ranks, nodes=nodes_for(directive, ranks)) as races:
                if finding := first_finding(races, source):
                    findings[f"{workload.name}, {ranks} ranks, {directive}"] = finding.message
            checked[workload.name] += 1
        print(f"{workload.name} is done; {len(findings)} findings", file=sys.stderr)
    return {"directives": checked, "findings": findings}


def mutated() -> dict[str, Any]:
    kinds, survivors = Counter[str](), list[str]()
    with race_check(RELAY, 2) as races:
        for directive in one_of_each_kind():
            source = lowered(RELAY, directive)
            races.check(source)
            for mutant in mutants(source):
                finding = first_finding(races, mutant.source)
                kinds[finding.kind if finding else "survived"] += 1
                survivors += [] if finding else [f"{directive.summary()}: {mutant.removed}"]
    return {"mutants": kinds.total(), "findings": kinds, "survivors": survivors}


ROWS = {"speed": speed, "demo": demo, "directives": directives, "mutants": mutated}


@click.command(help=__doc__)
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
def main(rows: tuple[str, ...]) -> None:
    results = {}
    try:
        for row in rows or ROWS:
            results[row] = ROWS[row]()
    finally:  # rows that finished are worth having
        print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
