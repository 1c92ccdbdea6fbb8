"""The virtual clock against a GPU, on MoE candidates that were chosen by lot.

\b
python -m benchmarks.clock measure [--seed N] > FILE.json     on one GPU
python -m benchmarks.clock compare [FILE.json]                anywhere
"""

import json
import random
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from statistics import StatisticsError, correlation, median
from typing import Any

import click
from pydantic import BaseModel, Field

from benchmarks.results import FILE, FOLDER, LINKS, Positive, Results, print_measured, read_results
from engine.config import MeasureSettings
from engine.emulate.cascade import EmulatedCascade
from engine.emulate.run import Limits
from engine.emulate.toolkit import Toolkit
from engine.errors import CucoError
from engine.evaluate.build import default_cache
from engine.evaluate.cascade import Cascade
from engine.evaluate.choose import open_gpu_cascade
from engine.evaluate.referee import Entrant, Referee
from engine.evaluate.results import RejectedError
from engine.evaluate.statistics import measurement
from engine.evaluate.worker import Worker
from engine.machine.placing import Placing
from engine.propose.coverage import cautious_directive, design_space
from engine.propose.lowering import lower
from engine.space.directive import Directive
from engine.workload.load import load_workload

MOE = load_workload("moe")
RANKS = 2
CANDIDATES = 36  # a few more than 30, since one may hang
ROUNDS = 21
SETTINGS = MeasureSettings(timeout=8)


class Row(BaseModel):
    ms: Positive | None = None  # None if the candidate failed


class Sample(Results):
    """By link, then by directive."""

    hbm: dict[str, Row] = Field(default_factory=dict)
    pcie: dict[str, Row] = Field(default_factory=dict)


def source_of(directive: Directive | None) -> str:
    assert directive and MOE.spec.schedule
    return lower(MOE.seed, MOE.spec.schedule, directive)


def time_candidate(
    cascade: Cascade, referee: Referee, baseline: Worker, source: str
) -> dict[str, float]:
    """Its outputs are checked once. Then it takes turns with the baseline, on the same inputs."""
    with cascade.loaded(source, trusted=True) as worker:
        referee.check_once(worker, cascade.case)
        with cascade.pool.quiet():
            own, theirs = referee.race([Entrant(worker), Entrant(baseline)], cascade.case, ROUNDS)
    result = measurement(own, theirs)
    return {"ms": round(result.timing.ms, 4), "score": round(result.score, 4)}


def time_sample(
    cascade: Cascade, sample: Sequence[Directive], deadline: float, rows: dict[str, Any]
) -> None:
    """The order is random, so a sample that the deadline cuts short is still a fair one."""
    zero = source_of(cautious_directive(cascade.target.lacking, {}))
    sources = {str(each): source_of(each) for each in sample}
    for source in (MOE.seed, zero, *sources.values()):
        cascade.prepare(source)
    with cascade.pool.turn():
        referee = Referee(cascade.load(MOE.seed), MOE.spec.tolerances())
        baseline = cascade.load(zero)
        referee.check_once(baseline, cascade.case)
        for name, source in sources.items():
            if (left := deadline - time.monotonic()) <= 0:
                print(f"out of time after {len(rows)} candidates", file=sys.stderr)
                return
            try:
                rows[name] = time_candidate(cascade, referee, baseline, source)
            except (RejectedError, CucoError) as error:
                rows[name] = {"failure": str(error)}
                cascade.pool.retire(baseline)  # it may be the one that hung
                baseline = cascade.load(zero)
            print(f"{left:.0f} s left", rows[name], file=sys.stderr)


def ranks_of(values: Sequence[float]) -> list[float]:
    """Equal values share the mean of their places."""
    ordered = sorted(values)
    return [ordered.index(value) + (ordered.count(value) - 1) / 2 for value in values]


def agreement(modelled: Sequence[float], measured: Sequence[float]) -> dict[str, float | None]:
    try:
        spearman = round(correlation(ranks_of(modelled), ranks_of(measured)), 3)
    except StatisticsError:  # too few, or all equal
        spearman = None
    errors = [abs(ours / theirs - 1) for ours, theirs in zip(modelled, measured, strict=True)]
    chosen = measured[modelled.index(min(modelled))]
    return {
        "candidates": len(errors),
        "spearman": spearman,
        "median_error": round(median(errors), 3),
        "worst_error": round(max(errors), 3),
        "first_choice_over_fastest": round(chosen / min(measured), 3),
    }


def model_link(link: str, names: Sequence[str]) -> list[float]:
    """A directive serves only to write the source again. The clock never sees it."""
    placing = Placing("emulator", None, RANKS, profile=f"shared-gpu-{link}")
    with closing(EmulatedCascade(MOE, placing, Toolkit(default_cache()), Limits(), 0)) as cascade:
        known = {str(each): each for each in design_space(cascade.target.lacking, {})}
        if unknown := [name for name in names if name not in known]:
            raise click.ClickException(
                f"the rules do not write {unknown[0]} on {link}\nMeasure again with this version."
            )
        return [cascade.model(source_of(known[name])).ms for name in names]


def compare_link(link: str, measured: dict[str, float]) -> dict[str, float | None]:
    modelled = model_link(link, list(measured))
    for ours, (name, theirs) in sorted(zip(modelled, measured.items(), strict=True)):
        print(f"{link}: {ours:.3f} ms modelled, {theirs:.3f} measured: {name}", file=sys.stderr)
    return agreement(modelled, list(measured.values()))


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("links", nargs=-1, type=click.Choice(LINKS))
@click.option("--seed", default=1, show_default=True, help="Draws the candidates.")
@click.option(
    "--seconds",
    type=click.IntRange(1),
    default=280,
    show_default=True,
    help="No candidate starts after this long. The links share it.",
)
def measure(links: tuple[str, ...], seed: int, seconds: int) -> None:
    """Prints each candidate's time, and its speed-up over generation 0 in the same rounds."""
    links, start = tuple(dict.fromkeys(links)) or LINKS, time.monotonic()

    def measure_link(link: str, results: dict[str, Any]) -> None:
        deadline = start + seconds * (links.index(link) + 1) / len(links)
        placing = Placing("shared-gpu", link, RANKS)
        with closing(open_gpu_cascade(MOE, placing, SETTINGS, default_cache)) as cascade:
            key = cascade.key
            results |= {"hardware": key.hardware, "toolchain": key.toolchain, "seed": seed}
            space = design_space(cascade.target.lacking, {})
            sample = random.Random(seed).sample(space, CANDIDATES)
            time_sample(cascade, sample, deadline, results.setdefault(link, {}))

    print_measured(measure_link, links)


@main.command()
@click.argument("file", type=FILE, default=FOLDER / "moe.json")
def compare(file: Path) -> None:
    """Models each candidate that was measured, and prints how well the two agree on each link."""
    sample = read_results(file, Sample, "clock")
    report = {}
    for link in LINKS:
        rows: dict[str, Row] = getattr(sample, link)
        if measured := {name: row.ms for name, row in rows.items() if row.ms}:
            report[link] = compare_link(link, measured) | {"failed": len(rows) - len(measured)}
    if not report:
        raise click.ClickException(f"{file} has no measured candidate\nMeasure again.")
    print(json.dumps({"hardware": sample.hardware} | report, indent=1))


if __name__ == "__main__":
    main()
