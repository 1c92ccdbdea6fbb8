"""The MoE search on one shared GPU, end to end. Prints JSON; docs/benchmarks.md has the method.

python -m benchmarks.moe [pcie] [hbm] [faults]
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import click

from benchmarks.faults import try_faults
from engine.config import MeasureSettings
from engine.evaluate.choose import open_gpu_cascade
from engine.evaluate.placing import Placing
from engine.evaluate.referee import Entrant
from engine.evaluate.statistics import share_hidden, summarise
from engine.propose.coverage import design_space
from engine.propose.lowering import limit_probes, lower
from engine.session.project import Project
from engine.session.records import Origin, Status
from engine.workload.load import load_workload

ROUNDS = 61
MOE = load_workload("moe")


def search(project, link, candidates):
    """The real command in a new repository, so that its time includes every build."""
    cuco = shutil.which("cuco", path=Path(sys.executable).parent) or "cuco"
    command = f"run moe --target shared-gpu --link {link} --candidates {candidates} --seed 1"
    subprocess.run(["git", "init", "--quiet"], cwd=project.root, check=True)
    start = time.monotonic()
    subprocess.run(
        [cuco, *command.split(), "--headless"], cwd=project.root, stdout=sys.stderr, check=True
    )
    seconds = time.monotonic() - start
    print(f"the search took {seconds:.0f} s", file=sys.stderr)
    return seconds


def best_host_only(cascade, store):
    """Of all such directives, including those that the search passed over."""
    tried = [each for each in store.candidates() if each.measurement]
    field = [
        (each.measurement.score, each.directive, store.source(each.id))
        for each in tried
        if not each.directive.backend.on_device
    ]
    seen = {each.directive for each in tried if each.origin is Origin.RULES}
    rest = {
        directive: lower(MOE.seed, MOE.spec.schedule, directive)
        for directive in design_space(cascade.target.lacking, {})
        if not directive.backend.on_device and directive not in seen
    }
    for source in rest.values():
        cascade.prepare(source)
    for directive, source in rest.items():
        outcome = cascade.evaluate(source, trusted=True)
        print(directive, outcome.failure or f"{outcome.score:.2f}x", file=sys.stderr)
        if not outcome.failure:
            field.append((outcome.score, directive, source))
    return max(field, key=lambda entry: entry[0])[1:]


def side_by_side(cascade, programs, probes):
    """All in the same rounds, in processes that took no part in the search."""
    with cascade.pool.turn():
        entrants = {
            source: Entrant(cascade.load(source), on_trial=True)
            for source in dict.fromkeys(programs.values())
        } | {source: Entrant(cascade.load(source), primed=True) for source in probes.values()}
        with cascade.pool.quiet():
            times = cascade.referee.race(list(entrants.values()), cascade.case, ROUNDS)
    by_source = dict(zip(entrants, map(summarise, times), strict=True))
    return {name: by_source[source] for name, source in (programs | probes).items()}


def link_gigabytes():
    """What the exchanges move in one step of two ranks: half of all tokens, out and back."""
    tokens, hidden = MOE.spec.shape["tokens"], MOE.spec.shape["hidden"]
    return tokens * (hidden + hidden // 128 * 4 + 2 * hidden) / 1e9


def link_row(project, link, candidates):
    seconds = search(project, link, candidates)
    placing = Placing("shared-gpu", link, 2)
    with (
        closing(project.open(None)) as store,
        closing(open_gpu_cascade(MOE, placing, MeasureSettings(), project.cache)) as cascade,
    ):
        cascade.adopt_seed()
        found, champion = store.candidates(), store.champion()
        zero = next(each for each in found if each.origin is Origin.FAST_PATH)
        directives = {"generation 0": zero.directive, "champion": champion.directive}
        programs = {"generation 0": store.source(zero.id), "champion": store.source(champion.id)}
        if link == "hbm":
            programs["seed"] = MOE.seed
            directives["best host-only"], programs["best host-only"] = best_host_only(
                cascade, store
            )
        compute, exchanges = limit_probes(MOE.seed, MOE.spec.schedule, cascade.target.lacking)
        limit = store.progress().limit or cascade.measure_limit(compute, exchanges)
        probes = {"compute alone": compute, "exchanges alone": exchanges[limit.transport]}
        times = side_by_side(cascade, programs, probes)
    times["limit"] = max(times[name] for name in probes)
    return {
        "key": vars(cascade.key),
        "ms": {name: timing._asdict() for name, timing in times.items()},
        "directives": {name: str(directive) for name, directive in directives.items()},
        "share_hidden": share_hidden(*(times[n].ms for n in ("generation 0", "champion", "limit"))),
        "link_gb_per_s": link_gigabytes() / times["exchanges alone"].ms * 1000,
        "candidates": len(found),
        "verified": sum(each.status is Status.VERIFIED for each in found),
        "search_seconds": seconds,
        "candidates_per_minute": len(found) / seconds * 60,
    }


@click.command(help=__doc__)
@click.argument("rows", nargs=-1, type=click.Choice(["pcie", "hbm", "faults"]))
@click.option("--candidates", default=40, show_default=True)
def main(rows, candidates):
    results = {}
    try:
        for row in rows or ("pcie", "hbm", "faults"):
            with tempfile.TemporaryDirectory() as folder:
                project = Project(Path(folder))
                is_link = row != "faults"
                results[row] = (
                    link_row(project, row, candidates) if is_link else try_faults(project.cache)
                )
    finally:  # rows that finished are worth having
        print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
