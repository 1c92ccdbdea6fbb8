"""`cuco check`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cuco_tui.cli import options
from engine.errors import InputError, MachineError

if TYPE_CHECKING:
    from engine.config import MeasureSettings
    from engine.evaluate.placing import Placing
    from engine.evaluate.results import MeasurementKey, Outcome
    from engine.session.project import Project

# As `git bisect run` reads them.
_EXIT_CODES = {"pass": 0, "fail": 1, "unsupported": 125, "unchecked": 125}
_PROGRAM_SUFFIXES = (".cu", ".cpp", ".cc")
_PROGRAM_RANKS = 2


@dataclass(frozen=True)
class _Request:
    workload: str
    file: Path | None
    shape: tuple[str, ...]
    target: str
    link: str | None
    ranks: int | None
    nodes: int | None
    profile: str | None
    timeout: float | None
    seed: int | None
    build_only: bool
    arch: str | None
    max_ms: float | None
    reference: str | None
    macros: tuple[str, ...]
    folders: tuple[Path, ...]
    arguments: tuple[str, ...]

    def placing(self, usual_ranks: int) -> "Placing":
        from engine.evaluate.placing import Placing

        return Placing(self.target, self.link, self.ranks or usual_ranks, self.nodes, self.profile)

    def settings(self, project: "Project | None") -> "MeasureSettings":
        from engine.config import load_config

        return load_config(project.root if project else None, timeout=self.timeout).measure


@dataclass
class _Result:
    file: Path
    outcome: "Outcome | None" = None
    key: "MeasurementKey | None" = None
    where: str | None = None  # it ran, if it did
    seed: int | None = None
    reference: str | None = None  # the commit whose source it was compared with


@click.command(short_help="Check one source for races, verify it and time it.")
@click.argument("workload", metavar="WORKLOAD|PROGRAM.cu")
@click.argument("file", required=False, type=click.Path(path_type=Path))
@options.shape
@options.placing
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    metavar="N",
    help="For the race check's schedules and inputs.  [default: random; 0 for a program]",
)
@click.option("--build-only", is_flag=True, help="Compile and link with nvcc, but run nothing.")
@click.option("--arch", metavar="sm_90", help="With --build-only.  [default: the card's]")
@click.option("--max-ms", type=options.Positive(), metavar="X", help="Fail if it is slower.")
@click.option(
    "--reference",
    metavar="REV|self",
    help="Compare with the source at this commit.  [default: a session's seed, on its commits]",
)
@click.option(
    "--allow-unchecked", is_flag=True, help="Exit with 0 if only a race check is lacking."
)
@options.program
@options.as_json
def check(as_json: bool, allow_unchecked: bool, **flags: Any) -> None:
    """Judge FILE as a version of WORKLOAD, or else the workload's own source.

    Given PROGRAM.cu, any MPI + NCCL program with a main function, run it in the emulator. It fails
    on a finding, a non-zero exit or a printed FAIL.

    Exits with 0 if it passes, 1 if it fails, and 125 if it cannot be judged on this machine.
    """
    request = _Request(**flags)
    if request.arch and not request.build_only:
        raise click.UsageError("--arch needs --build-only; a run uses the card's architecture.")
    if request.max_ms and request.build_only:
        raise click.UsageError("--max-ms needs a run, so it cannot go with --build-only.")
    path = Path(request.workload)
    is_program = path.suffix in _PROGRAM_SUFFIXES and not path.is_dir()
    result = _check_program(request, path) if is_program else _check_workload(request)
    verdict = _report(result, as_json)
    is_excused = allow_unchecked and verdict == "unchecked"
    click.get_current_context().exit(0 if is_excused else _EXIT_CODES[verdict])


@contextmanager
def _judging(file: Path) -> Iterator[_Result]:
    from engine.evaluate.results import Finding, Outcome

    result = _Result(file)
    try:
        yield result
    except MachineError as error:
        finding = Finding("unsupported", f"{error.cause}. {error.remedy}")
        result.outcome, result.key, result.where = Outcome(finding, log=error.detail), None, None


def _check_program(request: _Request, path: Path) -> _Result:
    from engine.emulate.cascade import choose_layout
    from engine.emulate.run import Limits, Trial
    from engine.emulate.standalone import check_program
    from engine.emulate.toolkit import Toolkit
    from engine.evaluate.build import default_cache
    from engine.session.project import Project
    from engine.tomlfile import read_bytes

    if request.target not in ("auto", "emulator"):
        raise click.UsageError("A program with its own main runs only on --target emulator.")
    if request.file or request.build_only or request.max_ms or request.profile or request.shape:
        raise click.UsageError(
            "FILE, --build-only, --max-ms, --shape and --profile need a workload."
        )
    if b"CUCO_WORKLOAD" in read_bytes(path):
        raise InputError(
            f"{path} is a workload's source, and has no main function",
            f"Name the workload first, as in `cuco check moe {path}`.",
        )
    layout, seed = choose_layout(request.placing(_PROGRAM_RANKS)), request.seed or 0
    trial = Trial(layout.ranks, layout.per_node, seed=seed, arguments=request.arguments)
    flags = [*(f"-D{m}" for m in request.macros if m), *(f"-I{f}" for f in request.folders)]
    limits = Limits(request.settings(Project.find_if_any()).timeout)
    with _judging(path) as result, closing(Toolkit(default_cache())) as toolkit:
        result.outcome, result.seed = check_program(toolkit, path, flags, trial, limits), seed
        result.where = f"emulator, {layout}"
    return result


def _check_workload(request: _Request) -> _Result:
    import secrets

    from cuco_tui import describe
    from engine.evaluate import judge
    from engine.evaluate.build import default_cache
    from engine.evaluate.choose import open_cascade
    from engine.evaluate.results import Outcome
    from engine.results.reference import choose_reference, judge_against
    from engine.session.project import Project
    from engine.tomlfile import read_bytes
    from engine.workload.blocks import decode
    from engine.workload.load import load_workload

    if request.macros or request.folders or request.arguments:
        raise click.UsageError("-D, -I and --arg are for a program with its own main.")
    project = Project.find_if_any()
    root, cache = (project.root, project.cache) if project else (None, default_cache)
    loaded = load_workload(request.workload, root).with_shape(request.shape)
    source = decode(read_bytes(request.file)) if request.file else loaded.seed
    is_compared = not request.file and not request.build_only
    reference = choose_reference(loaded, request.reference, inherit=is_compared)
    loaded = reference.adopted_by(loaded) if reference else loaded
    with _judging(request.file or loaded.seed_path) as result:
        result.reference = reference.commit if reference else None
        if frozen := judge.frozen_text_finding(loaded, source, str(request.file)):
            result.outcome = Outcome(frozen)
        elif request.build_only:
            result.outcome = judge.build_only(loaded, source, request.arch, cache)
        else:
            seed = result.seed = secrets.randbelow(10**6) if request.seed is None else request.seed
            placing, settings = request.placing(loaded.spec.ranks), request.settings(project)
            with closing(open_cascade(loaded, placing, settings, cache, seed)) as cascade:
                outcome = judge_against(reference, cascade, source)
            result.outcome = judge.hold_to(outcome, request.max_ms) if request.max_ms else outcome
            result.key, result.where = cascade.key, describe.placing(cascade.key, loaded.overrides)
    return result


def _verdict(outcome: "Outcome") -> str:
    if outcome.failure:
        return "unsupported" if outcome.failure.kind == "unsupported" else "fail"
    return "unchecked" if outcome.is_unchecked else "pass"


def _report(result: _Result, as_json: bool) -> str:
    """Returns the verdict."""
    from cuco_tui import describe
    from cuco_tui.cli import output

    outcome, key = result.outcome, result.key
    assert outcome is not None
    verdict = _verdict(outcome)
    timing = outcome.measurements[-1].timing if outcome.measurements else None
    if as_json:
        output.print_json(
            {
                "verdict": verdict,
                "findings": [vars(finding) for finding in outcome.findings],
                "ms": timing.ms if timing else None,
                "interval_ms": list(timing[1:]) if timing else None,
                "timing": key.timing if key else None,
                "seed": result.seed,
                "reference": result.reference,
            }
        )
    else:
        only_built = not outcome.failure and not result.where
        output.print_fields(
            [
                ("verdict", "pass (built, not run)" if only_built else verdict),
                ("file", result.file),
                ("reference", result.reference and f"the source at {result.reference[:12]}"),
                ("target", result.where),
                ("time", key and timing and f"{timing}, {key.timing}"),
                *(("finding", describe.finding(finding)) for finding in outcome.findings),
                ("seed", result.seed if verdict == "fail" else None),
            ]
        )
        if outcome.failure:
            output.print_detail(outcome.log)
    return verdict
