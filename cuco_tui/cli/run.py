"""`cuco run`."""

from pathlib import Path
from typing import Any

import click

from cuco_tui.cli import control, options
from cuco_tui.cli.trust import asking
from engine.limits import MAX_ISLANDS


@click.command(short_help="Search for a faster version of a workload.")
@click.argument("workload")
@click.option("--session", metavar="NAME", help="A name for it.  [default: WORKLOAD-1, -2, ...]")
@options.shape
@options.placing
@options.launching
@options.parallel
@options.program
@options.evaluator
@options.budgets
@options.model
@click.option("--islands", type=click.IntRange(1, MAX_ISLANDS), metavar="N", help="[default: 2]")
@click.option("--seed", type=int, metavar="N", help="For the search's choices.  [default: random]")
@click.option(
    "--pin", "pins", metavar="DIM=VALUE", multiple=True, help="Fix a dimension; repeatable."
)
@click.option("--review", type=options.REVIEW, help="What needs your approval.  [default: none]")
@options.manner
@asking()
def run(
    workload: str,
    session: str | None,
    shape: tuple[str, ...],
    target: str,
    link: str | None,
    ranks: int | None,
    nodes: int | None,
    profile: str | None,
    launcher: str | None,
    hostfile: Path | None,
    parallel: int | None,
    macros: tuple[str, ...],
    folders: tuple[Path, ...],
    arguments: tuple[str, ...],
    evaluator: Path | None,
    python: str | None,
    seed: int | None,
    pins: tuple[str, ...],
    headless: bool,
    detach: bool,
    budget: float | None,
    **settings: Any,
) -> None:
    """Search for a faster version of WORKLOAD, a bundled name such as moe, or a folder.

    It may also be an MPI + NCCL program that prints `Verification: PASS` and `Time: X ms`, or any
    file with --evaluator. Their results are self-reported.

    Each verified candidate is committed; the branch cuco/SESSION/best points at the fastest. Your
    working tree, index and HEAD are not touched.

    On a terminal the search runs in the background, and the interface attaches to it.
    """
    import secrets

    from engine.agent.choosing import check_priced
    from engine.config import load_config
    from engine.machine.placing import Placing
    from engine.session.project import Project
    from engine.session.start import Request, new_session
    from engine.space.pins import parse_pins
    from engine.workload.bare import given_by_flags
    from engine.workload.load import load_workload

    manner, project = control.choose_manner(headless, detach), Project.find()
    given = given_by_flags(macros, folders, arguments, evaluator, python)
    loaded = load_workload(workload, project.root, given).with_shape(shape)
    flags = options.model_flags(settings)
    config = load_config(project.root, budget_usd=budget, **settings)
    cluster = config.cluster.with_flags(launcher, hostfile, parallel)
    model = flags.apply(config.model, project.root)
    config = config.model_copy(update={"model": model, "cluster": cluster})
    if budget is not None:
        check_priced(config.model)
    request = Request(
        workload=loaded,
        placing=Placing(target, link, ranks or loaded.spec.ranks, nodes, profile, cluster),
        config=config,
        seed=secrets.randbelow(10**6) if seed is None else seed,
        pins=parse_pins(pins),
        name=session,
    )
    with new_session(project, request) as (store, lock):
        name = store.setup.name
        control.drive(store, lock, manner)
    if manner == "attach":
        control.open_interface(name)
