"""`cuco check`."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cuco_tui.cli import options
from cuco_tui.cli.trust import asking
from engine.errors import InputError, MachineError

if TYPE_CHECKING:
    from engine.config import MeasureSettings
    from engine.evaluate.placing import Placing
    from engine.evaluate.results import MeasurementKey, Outcome, Timing
    from engine.session.project import Project
    from engine.workload.load import Workload

# As `git bisect run` reads them.
_EXIT_CODES = {"pass": 0, "fail": 1, "unsupported": 125, "unchecked": 125}
_COMPUTED_INCLUDE = re.compile(rb"^[ \t]*#[ \t]*include[ \t]+\w", re.MULTILINE)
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
    launcher: str | None
    hostfile: Path | None
    timeout: float | None
    seed: int | None
    build_only: bool
    arch: str | None
    max_ms: float | None
    reference: str | None
    macros: tuple[str, ...]
    folders: tuple[Path, ...]
    arguments: tuple[str, ...]
    evaluator: Path | None
    python: str | None
    min_score: float | None

    @property
    def is_plain(self) -> bool:
        """It asks for nothing that the race check alone could not give."""
        more = self.file, self.shape, self.profile, self.launcher, self.hostfile, self.python
        is_bounded = self.reference or self.build_only or self.max_ms or self.min_score is not None
        return self.target in ("auto", "emulator") and not (any(more) or is_bounded)

    def placing(self, usual_ranks: int) -> "Placing":
        from engine.config import ModelSettings, load_config
        from engine.consent import require_for_config
        from engine.evaluate.placing import Placing
        from engine.session.project import Project

        project, ranks = Project.find_if_any(), self.ranks or usual_ranks
        configured = load_config(project.root if project else None).cluster
        cluster = configured.with_flags(self.launcher, self.hostfile, parallel=1)
        if project:
            require_for_config(project.root, ModelSettings(), cluster)
        return Placing(self.target, self.link, ranks, self.nodes, self.profile, cluster)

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
    timing: "Timing | None" = None
    reference: str | None = None  # the commit whose source it was compared with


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
    request = _Request(**flags)
    if request.arch and not request.build_only:
        raise click.UsageError("--arch needs --build-only; a run uses the card's architecture.")
    if request.max_ms and request.build_only:
        raise click.UsageError("--max-ms needs a run, so it cannot go with --build-only.")
    verdict = _report(_check(request), as_json)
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


def _check(request: _Request) -> _Result:
    from engine.session.project import Project
    from engine.workload.bare import given_by_flags
    from engine.workload.load import MANIFEST, load_workload, manifest_of

    path, project = Path(request.workload), Project.find_if_any()
    is_program = not request.evaluator and _has_own_main(path)
    program = request.macros, request.folders, request.arguments
    given = given_by_flags(*program, request.evaluator, request.python)
    root, is_searched = project.root if project else None, request.file is not None
    try:
        loaded = load_workload(request.workload, root, given, is_searched)
    except InputError as error:
        if not (is_program and request.is_plain):
            raise
        if path.with_name(MANIFEST).is_file() or manifest_of(path):
            raise
        return _check_in_place(request, path, error.cause)
    if (
        is_program
        and request.is_plain
        and any(map(_COMPUTED_INCLUDE.search, loaded.files.values()))
    ):
        return _check_in_place(request, path, "a macro names one of its headers")
    if request.min_score is not None and not loaded.spec.evaluator:
        raise click.UsageError("--min-score needs an evaluator. For a time, use --max-ms.")
    if request.build_only and loaded.spec.evaluator:
        raise click.UsageError("The evaluator does the building, so --build-only cannot apply.")
    return _check_workload(request, loaded.with_shape(request.shape), project)


def _has_own_main(path: Path) -> bool:
    from engine.workload.bare import PROGRAM_SUFFIXES, can_stand_alone
    from engine.workload.load import manifest_of

    if path.suffix not in PROGRAM_SUFFIXES or path.is_dir():
        return False
    if can_stand_alone(path, {}):
        return True
    if manifest_of(path):
        return False
    raise InputError(
        f"{path} is a workload's source, and has no main function",
        f"Name the workload first, as in `cuco check moe {path}`. Or make it one with `cuco init`.",
    )


def _check_in_place(request: _Request, path: Path, why: str) -> _Result:
    """For a program whose files cannot be copied as a workload's are."""
    from engine.emulate.cascade import choose_layout
    from engine.emulate.run import Limits, Trial
    from engine.emulate.standalone import check_program
    from engine.emulate.toolkit import Toolkit
    from engine.evaluate.build import default_cache
    from engine.evaluate.results import Finding
    from engine.session.project import Project

    layout, seed = choose_layout(request.placing(_PROGRAM_RANKS)), request.seed or 0
    trial = Trial(layout.ranks, layout.per_node, seed=seed, arguments=request.arguments)
    flags = [*(f"-D{m}" for m in request.macros if m), *(f"-I{f}" for f in request.folders)]
    limits = Limits(request.settings(Project.find_if_any()).timeout)
    with _judging(path) as result, closing(Toolkit(default_cache())) as toolkit:
        result.outcome, result.seed = check_program(toolkit, path, flags, trial, limits), seed
        result.outcome.flags.append(Finding("note", f"it has had only the race check: {why}"))
        result.where = f"emulator, {layout}"
    return result


def _check_workload(request: _Request, loaded: "Workload", project: "Project | None") -> _Result:
    import secrets

    from cuco_tui import describe
    from engine import consent
    from engine.evaluate import judge
    from engine.evaluate.build import default_cache
    from engine.evaluate.choose import open_cascade
    from engine.evaluate.results import Outcome
    from engine.results.reference import choose_reference, excusing, judge_against
    from engine.standalone import check as standalone
    from engine.standalone.judged import SelfJudged
    from engine.workload.blocks import read_source

    cache = project.cache if project else default_cache
    source = read_source(request.file) if request.file else loaded.seed
    is_compared = not request.file and not request.build_only
    reference = choose_reference(loaded, request.reference, inherit=is_compared)
    consent.require(consent.workload_claims(loaded))
    loaded = reference.adopted_by(loaded) if reference else loaded
    with _judging(request.file or loaded.seed_path) as result, excusing(reference):
        result.reference = reference.commit if reference else None
        if frozen := judge.frozen_text_finding(loaded, source, str(request.file)):
            result.outcome = Outcome(frozen)
        elif request.build_only:
            result.outcome = judge.build_only(loaded, source, request.arch, cache)
        else:
            usual = 0 if loaded.spec.is_standalone else secrets.randbelow(10**6)
            seed = result.seed = usual if request.seed is None else request.seed
            placing, settings = request.placing(loaded.spec.ranks), request.settings(project)
            placing = standalone.within_reach(loaded, placing)
            with closing(open_cascade(loaded, placing, settings, cache, seed)) as cascade:
                if isinstance(cascade, SelfJudged):
                    bounds = request.max_ms, request.min_score
                    outcome, result.timing = standalone.judge(cascade, source, *bounds)
                else:
                    outcome = judge_against(reference, cascade, source)
                    result.timing = (
                        outcome.measurements[-1].timing if outcome.measurements else None
                    )
                    outcome = judge.hold_to(outcome, request.max_ms) if request.max_ms else outcome
            result.outcome = outcome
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
    timing, is_scored = result.timing, key and key.is_scored and outcome.measurements
    score = outcome.measurements[-1].score if is_scored else None
    if as_json:
        output.print_json(
            {
                "verdict": verdict,
                "findings": [vars(finding) for finding in outcome.findings],
                "ms": timing.ms if timing else None,
                "interval_ms": list(timing[1:]) if timing else None,
                "score": score,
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
                ("score", key and f"{score:.8g}, {key.timing}" if is_scored else None),
                *(("finding", describe.finding(finding)) for finding in outcome.findings),
                (
                    "seed",
                    result.seed if verdict == "fail" and not (key and key.is_scored) else None,
                ),
            ]
        )
        if outcome.failure:
            output.print_detail(outcome.log)
    return verdict
