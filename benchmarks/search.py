"""How few GPU evaluations the search needs, against a table of every directive in a subspace.

\b
python -m benchmarks.search sweep [--seconds N]     on one GPU; run it again to go on
python -m benchmarks.search replay [FILE.json]      anywhere
"""

import json
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

import click
from pydantic import BaseModel, Field

from benchmarks.replay import Landscape, play
from benchmarks.results import FILE, FOLDER, LINKS, Positive, Results, read_results
from engine.config import MeasureSettings, SearchSettings
from engine.emulate.cascade import EmulatedCascade
from engine.emulate.run import Limits
from engine.emulate.toolkit import Toolkit
from engine.errors import CucoError
from engine.evaluate import choose
from engine.evaluate.build import default_cache
from engine.evaluate.results import RejectedError
from engine.loop.roles import Evaluator
from engine.machine.placing import Placing
from engine.propose.coverage import cautious_directive, island_space
from engine.propose.lowering import lower
from engine.search.population import Option
from engine.search.region import worth_trying
from engine.space.directive import Directive
from engine.space.pins import Rule, parse_pairs, parse_pins
from engine.workload.load import Workload, load_workload

TABLE = FOLDER / "sweep.json"
RANKS, MOST_DIRECTIVES = 2, 150
SETTINGS = MeasureSettings(rounds=21, timeout=8)
BUILT_AHEAD, MODELLED_AT_ONCE = 16, 4
BANS = (
    "scope=local,ordering=acquire,ordering=release,ordering=relaxed,contexts=2,contexts=N",
    "issuer=thread,issuer=warp-span,issuer=tile,completion=counter",
)
SEEDS, NEAR = 10, 1.03


class Row(BaseModel):
    ms: Positive | None = None
    score: Positive | None = None  # the speed-up over the baseline in the same rounds
    modelled_ms: Positive | None = None
    failure: str | None = None


class Table(Results):
    workload: str
    link: str
    subspace: list[str]
    size: int
    zero: str
    rows: dict[str, Row] = Field(default_factory=dict)  # by directive


def subspace(workload: Workload, cascade: Evaluator, rules: Sequence[Rule]) -> list[Directive]:
    """Generation 0 comes first. The rest are shuffled, so that a part is a fair sample."""
    lacking, schedule = cascade.target.lacking, workload.spec.schedule
    if not schedule or not (zero := cautious_directive(lacking, {})):
        raise click.ClickException(f"the rules cannot write {workload.name}\nChoose another.")
    allowed = worth_trying(island_space(lacking, rules, 0, schedule), RANKS, 1)
    space = list(dict.fromkeys([zero, *Random(0).sample(allowed, len(allowed))]))
    if len(space) > MOST_DIRECTIVES:
        raise click.ClickException(
            f"that is {len(space)} directives, and at most {MOST_DIRECTIVES} are swept\n"
            "Add a --pin or a --ban."
        )
    return space


def resumed(path: Path, fresh: Table) -> Table:
    if not path.exists():
        return fresh
    table = read_results(path, Table, "search", "sweep")
    for name in (n for n, value in fresh if n != "rows" and value != getattr(table, n)):
        raise click.ClickException(
            f"{path} was begun with another {name}: {getattr(table, name)}\nName a new --into."
        )
    return table


def measure_rows(
    cascade: Evaluator, sources: dict[str, str], model: Callable[[str], float | None], zero: str
) -> Iterator[tuple[str, Row]]:
    """Generation 0 runs first each time, since on the slow link it is the baseline."""
    waiting, pool = list(sources.values()), ThreadPoolExecutor(MODELLED_AT_ONCE)
    try:
        modelled = [pool.submit(model, each) for each in waiting]
        for source in (zero, *waiting[:BUILT_AHEAD]):
            cascade.prepare(source)
        cascade.adopt_seed()
        first = cascade.evaluate(zero, None, True)
        if first.failure:
            raise click.ClickException(f"generation 0 failed: {first.failure.message}\n{first.log}")
        for index, (name, source) in enumerate(sources.items()):
            for later in waiting[index : index + BUILT_AHEAD]:
                cascade.prepare(later)
            outcome = first if source == zero else cascade.evaluate(source, None, True)
            row = Row(modelled_ms=modelled[index].result())
            if outcome.failure:
                row.failure = outcome.failure.message
            else:
                row.ms, row.score = outcome.measurements[-1].timing.ms, outcome.score
            yield name, row
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def fill(path: Path, table: Table, rows: Iterator[tuple[str, Row]], deadline: float) -> None:
    for name, row in rows:
        table.rows[name] = row
        path.with_suffix(".new").write_text(table.model_dump_json(exclude_none=True) + "\n")
        path.with_suffix(".new").replace(path)
        print(f"{len(table.rows)}/{table.size} {name}: {row}", file=sys.stderr)
        if time.monotonic() > deadline:
            return


def run_sweep(
    workload: Workload, link: str, rules: Sequence[Rule], path: Path, deadline: float
) -> Table:
    def write(directive: Directive) -> str:
        assert workload.spec.schedule
        return lower(workload.seed, workload.spec.schedule, directive)

    def model(source: str) -> float | None:
        with suppress(RejectedError, CucoError):
            return clock.model(source).ms
        return None

    on_card = Placing("shared-gpu", link, RANKS)
    emulated = Placing("emulator", None, RANKS, profile=f"shared-gpu-{link}")
    clock = EmulatedCascade(workload, emulated, Toolkit(default_cache()), Limits(), 0)
    cascade = choose.open_gpu_cascade(workload, on_card, SETTINGS, default_cache)
    with closing(cascade), closing(clock):
        space, key = subspace(workload, cascade, rules), cascade.key
        about = {"hardware": key.hardware, "toolchain": key.toolchain, "workload": workload.name}
        stated = {"subspace": list(map(str, rules)), "size": len(space), "zero": str(space[0])}
        table = resumed(path, Table.model_validate(about | stated | {"link": link}))
        if sources := {str(each): write(each) for each in space if str(each) not in table.rows}:
            cascade.prepare(workload.seed)
            fill(path, table, measure_rows(cascade, sources, model, write(space[0])), deadline)
    return table


def compare(table: Table, evaluations: int) -> dict[str, Any]:
    """Every way of searching has generation 0 as its first evaluation."""
    rows = {Directive.of(**parse_pins([name])): row for name, row in table.rows.items()}
    zero, best = Directive.of(**parse_pins([table.zero])), max(r.score or 0 for r in rows.values())
    others = [each for each in rows if each != zero]
    blind = Landscape(list(rows), zero, lambda option: rows[option.directive].score)
    guided = replace(blind, modelled_ms=lambda option: rows[option.directive].modelled_ms)
    settings = SearchSettings(candidates=evaluations + 1)  # the seed is one too

    def searched(landscape: Landscape, seed: int) -> list[Directive]:
        return [each.option.directive for each in play(landscape, settings, seed)]

    def summary(search: Callable[[int], list[Directive]]) -> dict[str, float]:
        found = ([zero, *search(seed)] for seed in range(SEEDS))
        gaps = [best / max(blind.score(Option(d)) or 0 for d in each) for each in found]
        return {
            "seeds_within_3_percent": sum(each <= NEAR for each in gaps),
            "median_over_best": round(median(gaps), 4),
            "worst_over_best": round(max(gaps), 4),
        }

    near = sum((each.score or 0) * NEAR >= best for each in rows.values())
    return table.model_dump(include={"hardware", "workload", "link", "subspace", "size"}) | {
        "measured": len(rows),
        "failed": sum(each.score is None for each in rows.values()),
        "share_within_3_percent": round(near / len(rows), 3),
        "evaluations": evaluations,
        "seeds": SEEDS,
        "with_clock": summary(lambda seed: searched(guided, seed)),
        "without_clock": summary(lambda seed: searched(blind, seed)),
        "random": summary(lambda s: Random(s).sample(others, min(evaluations - 1, len(others)))),
    }


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--workload", default="moe", show_default=True)
@click.option("--link", type=click.Choice(LINKS), default="hbm", show_default=True)
@click.option("--pin", "pins", multiple=True, metavar="DIM=VALUE")
@click.option("--ban", "bans", multiple=True, default=BANS, show_default=True, metavar="DIM=VALUE")
@click.option("--into", type=click.Path(dir_okay=False, path_type=Path), default=TABLE)
@click.option("--seconds", type=click.IntRange(0), default=480, help="No more start after this.")
def sweep(
    workload: str, link: str, pins: list[str], bans: list[str], into: Path, seconds: int
) -> None:
    """Measures and models each directive that the table lacks."""
    deadline = time.monotonic() + seconds
    try:
        rules = [Rule("pin", *each) for each in parse_pairs(pins)]
        rules += [Rule("ban", *each) for each in parse_pairs(bans)]
        table = run_sweep(load_workload(workload), link, rules, into, deadline)
    except CucoError as error:
        raise click.ClickException(f"{error.cause}\n{error.detail or error.remedy}") from None
    print(f"{into} has {len(table.rows)} of {table.size} directives")


@main.command()
@click.argument("file", type=FILE, default=TABLE)
@click.option("--evaluations", type=click.IntRange(1, 25), default=25, show_default=True)
def replay(file: Path, evaluations: int) -> None:
    """Searches the table with the clock, without it, and at random."""
    table = read_results(file, Table, "search", "sweep")
    if not table.rows.get(table.zero, Row()).score:
        raise click.ClickException(f"{file} has no time for generation 0\nSweep again.")
    print(json.dumps(compare(table, evaluations), indent=1))


if __name__ == "__main__":
    main()
