"""`cuco check`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cuco_tui.cli import options
from cuco_tui.cli.trust import asking

if TYPE_CHECKING:
    from cuco_tui.cli.judging import Result

# As `git bisect run` reads them.
_EXIT_CODES = {"pass": 0, "fail": 1, "unsupported": 125, "unchecked": 125}


@click.command(short_help="Check one source for races, verify it and time it.")
@click.argument("workload", metavar="WORKLOAD|PROGRAM.cu")
@click.argument("file", required=False, type=click.Path(path_type=Path))
@options.shape
@options.placing
@options.launching
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    metavar="N",
    help="For the race check's schedules and inputs.  [default: random; 0 for a program]",
)
@click.option("--build-only", is_flag=True, help="Compile and link with nvcc, but run nothing.")
@click.option("--arch", metavar="sm_90", help="With --build-only.  [default: the card's]")
@click.option("--max-ms", type=options.Positive(), metavar="X", help="Fail if it is slower.")
@click.option("--min-score", type=float, metavar="X", help="Fail if an evaluator gives it less.")
@click.option(
    "--reference",
    metavar="REV|self",
    help="Compare with the source at this commit.  [default: a session's seed, on its commits]",
)
@click.option(
    "--allow-unchecked", is_flag=True, help="Exit with 0 if only a race check is lacking."
)
@options.program
@options.evaluator
@options.as_json
@asking(refusal=_EXIT_CODES["unsupported"])
def check(as_json: bool, allow_unchecked: bool, **flags: Any) -> None:
    """Judge FILE as a version of WORKLOAD, or else the workload's own source.

    PROGRAM.cu is any MPI + NCCL program with a main function. It fails on a race, a non-zero exit
    or a printed FAIL. With --evaluator it is any file, and the evaluator judges it.

    Exits with 0 if it passes, 1 if it fails, and 125 if it cannot be judged on this machine.
    """
    from cuco_tui.cli.judging import Request, judge_request

    request = Request(**flags)
    if request.arch and not request.build_only:
        raise click.UsageError("--arch needs --build-only; a run uses the card's architecture.")
    if request.max_ms and request.build_only:
        raise click.UsageError("--max-ms needs a run, so it cannot go with --build-only.")
    if not math.isfinite(request.min_score or 0):
        raise click.UsageError("--min-score must be a finite number.")
    result = judge_request(request)
    (_print_json if as_json else _print_words)(result)
    is_excused = allow_unchecked and result.verdict == "unchecked"
    click.get_current_context().exit(0 if is_excused else _EXIT_CODES[result.verdict])


def _print_json(result: "Result") -> None:
    from cuco_tui.cli import output

    timing = result.timing
    output.print_json(
        {
            "verdict": result.verdict,
            "findings": [vars(finding) for finding in result.outcome.findings],
            "ms": timing.ms if timing else None,
            "interval_ms": list(timing[1:]) if timing else None,
            "score": result.score,
            "timing": result.key.timing if result.key else None,
            "seed": result.seed,
            "reference": result.reference,
        }
    )


def _print_words(result: "Result") -> None:
    from cuco_tui import describe
    from cuco_tui.cli import output

    outcome, key, timing, score = result.outcome, result.key, result.timing, result.score
    only_built = not outcome.failure and not result.where
    may_repeat = result.verdict == "fail" and not (key and key.is_scored)
    output.print_fields(
        [
            ("verdict", "pass (built, not run)" if only_built else result.verdict),
            ("file", result.file),
            ("reference", result.reference and f"the source at {result.reference[:12]}"),
            ("target", result.where),
            ("time", key and timing and f"{timing}, {key.timing}"),
            ("score", None if score is None else key and f"{score:.8g}, {key.timing}"),
            *(("finding", describe.finding(finding)) for finding in outcome.findings),
            ("seed", result.seed if may_repeat else None),
        ]
    )
    if outcome.failure:
        output.print_detail(outcome.log)
