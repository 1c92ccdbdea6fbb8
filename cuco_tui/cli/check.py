"""`cuco check`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from cuco_tui.cli import options
from engine.errors import MachineError

if TYPE_CHECKING:
    from engine.evaluate.results import MeasurementKey, Outcome

# As `git bisect run` reads them.
_EXIT_CODES = {"pass": 0, "fail": 1, "unsupported": 125}


@click.command(short_help="Build, verify and time one source.")
@click.argument("workload")
@click.argument("file", required=False, type=click.Path(path_type=Path))
@options.placing
@click.option("--build-only", is_flag=True, help="Compile and link, but run nothing.")
@click.option("--arch", metavar="sm_90", help="With --build-only.  [default: the card's]")
@click.option("--max-ms", type=options.Positive(), metavar="X", help="Fail if it is slower.")
@options.as_json
def check(
    workload: str,
    file: Path | None,
    target: str,
    link: str | None,
    ranks: int | None,
    timeout: float | None,
    build_only: bool,
    arch: str | None,
    max_ms: float | None,
    as_json: bool,
) -> None:
    """Build, verify and time FILE as a version of WORKLOAD, or else the workload's own source.

    Exits with 0 if it passes, 1 if it fails, and 125 if it cannot be judged on this machine.
    """
    from contextlib import closing

    from engine.config import load_config
    from engine.evaluate import judge
    from engine.evaluate.build import default_cache
    from engine.evaluate.cascade import open_cascade
    from engine.evaluate.results import Finding, Outcome
    from engine.evaluate.target import Placing
    from engine.session.project import Project
    from engine.tomlfile import read_bytes
    from engine.workload.blocks import decode
    from engine.workload.load import load_workload

    if arch and not build_only:
        raise click.UsageError("--arch needs --build-only; a run uses the card's architecture.")
    if max_ms and build_only:
        raise click.UsageError("--max-ms needs a run, so it cannot go with --build-only.")
    project = Project.find_if_any()
    root, cache = (project.root, project.cache) if project else (None, default_cache)
    loaded, key = load_workload(workload, root), None
    source = decode(read_bytes(file)) if file else loaded.seed
    try:
        if frozen := judge.frozen_text_finding(loaded, source, str(file)):
            outcome = Outcome(frozen)
        elif build_only:
            outcome = judge.build_only(loaded, source, arch, cache)
        else:
            placing = Placing(target, link, ranks or loaded.spec.ranks)
            settings = load_config(root, timeout=timeout).measure
            with closing(open_cascade(loaded, placing, settings, cache)) as cascade:
                outcome, key = judge.run_and_judge(cascade, source), cascade.key
    except MachineError as error:
        outcome = Outcome(
            Finding("unsupported", f"{error.cause}. {error.remedy}"), log=error.detail
        )
    _report(
        judge.hold_to(outcome, max_ms) if max_ms else outcome,
        key,
        file or loaded.seed_path,
        as_json,
    )


def _report(outcome: "Outcome", key: "MeasurementKey | None", file: Path, as_json: bool) -> None:
    from cuco_tui.cli import output, views

    failure = outcome.failure
    verdict = "pass" if not failure else "unsupported" if failure.kind == "unsupported" else "fail"
    timing = outcome.measurements[-1].timing if outcome.measurements else None
    if as_json:
        output.print_json(
            {
                "verdict": verdict,
                "findings": [vars(finding) for finding in outcome.findings],
                "ms": timing.ms if timing else None,
                "interval_ms": list(timing[1:]) if timing else None,
                "timing": key.timing if key else None,
            }
        )
    else:
        output.print_fields(
            [
                ("verdict", "pass (built, not run)" if not failure and not key else verdict),
                ("file", file),
                ("target", key and views.placing(key)),
                ("time", key and timing and f"{views.timing(timing)}, {key.timing}"),
                *(("finding", views.finding(finding)) for finding in outcome.findings),
            ]
        )
        if failure:
            output.print_detail(outcome.log)
    click.get_current_context().exit(_EXIT_CODES[verdict])
