"""What `cuco check` judges for a request, where, and against what."""

import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import click

from cuco_tui import describe
from engine.config import MeasureSettings, ModelSettings, load_config
from engine.consent import require, require_for_config, workload_claims
from engine.emulate.cascade import choose_layout
from engine.emulate.run import Limits, Trial
from engine.emulate.standalone import check_program, flags_of
from engine.emulate.toolkit import Toolkit
from engine.errors import InputError, MachineError
from engine.evaluate import build, choose, judge
from engine.evaluate.results import Finding, MeasurementKey, Outcome, Timing
from engine.machine.placing import Placing
from engine.results.reference import Reference, choose_reference, excusing, judge_against
from engine.session.project import Project
from engine.standalone import check as standalone
from engine.standalone.judged import SelfJudged
from engine.workload.bare import PROGRAM_SUFFIXES, can_stand_alone, given_by_flags
from engine.workload.blocks import read_source
from engine.workload.load import MANIFEST, Workload, load_workload, manifest_of

_COMPUTED_INCLUDE = re.compile(rb"^[ \t]*#[ \t]*include[ \t]+\w", re.MULTILINE)
_PROGRAM_RANKS = 2


@dataclass(frozen=True)
class Request:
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

    def placing(self, usual_ranks: int) -> Placing:
        project, ranks = Project.find_if_any(), self.ranks or usual_ranks
        configured = load_config(project.root if project else None).cluster
        cluster = configured.with_flags(self.launcher, self.hostfile, parallel=1)
        if project:
            require_for_config(project.root, ModelSettings(), cluster)
        return Placing(self.target, self.link, ranks, self.nodes, self.profile, cluster)

    def settings(self, project: Project | None) -> MeasureSettings:
        return load_config(project.root if project else None, timeout=self.timeout).measure


@dataclass
class Result:
    file: Path
    outcome: Outcome = field(default_factory=Outcome)
    key: MeasurementKey | None = None
    where: str | None = None  # it ran, if it did
    seed: int | None = None
    timing: Timing | None = None
    reference: str | None = None  # the commit whose source it was compared with

    @property
    def verdict(self) -> str:
        if failure := self.outcome.failure:
            return "unsupported" if failure.kind == "unsupported" else "fail"
        return "unchecked" if self.outcome.is_unchecked else "pass"

    @property
    def score(self) -> float | None:
        """An evaluator's."""
        measured = self.outcome.measurements
        return measured[-1].score if measured and self.key and self.key.is_scored else None


@contextmanager
def _judging(file: Path) -> Iterator[Result]:
    result = Result(file)
    try:
        yield result
    except MachineError as error:
        finding = Finding("unsupported", f"{error.cause}. {error.remedy}")
        result.outcome, result.key, result.where = Outcome(finding, log=error.detail), None, None


def judge_request(request: Request) -> Result:
    path, project = Path(request.workload), Project.find_if_any()
    is_program = not request.evaluator and _has_own_main(path)
    may_stay = is_program and request.is_plain
    program = request.macros, request.folders, request.arguments
    given = given_by_flags(*program, request.evaluator, request.python)
    root, is_searched = project.root if project else None, request.file is not None
    try:
        loaded = load_workload(request.workload, root, given, is_searched)
    except InputError as error:
        if not may_stay or path.with_name(MANIFEST).is_file() or manifest_of(path):
            raise
        return _check_in_place(request, path, error.cause)
    if may_stay and any(map(_COMPUTED_INCLUDE.search, loaded.files.values())):
        return _check_in_place(request, path, "a macro names one of its headers")
    if request.min_score is not None and not loaded.spec.evaluator:
        raise click.UsageError("--min-score needs an evaluator. For a time, use --max-ms.")
    if request.build_only and loaded.spec.evaluator:
        raise click.UsageError("The evaluator does the building, so --build-only cannot apply.")
    return _check_workload(request, loaded.with_shape(request.shape), project)


def _has_own_main(path: Path) -> bool:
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


def _check_in_place(request: Request, path: Path, why: str) -> Result:
    """For a program whose files cannot be copied as a workload's are."""
    layout, seed = choose_layout(request.placing(_PROGRAM_RANKS)), request.seed or 0
    trial = Trial(layout.ranks, layout.per_node, seed=seed, arguments=request.arguments)
    flags = flags_of(request.macros, request.folders)
    limits = Limits(request.settings(Project.find_if_any()).timeout)
    with _judging(path) as result, closing(Toolkit(build.default_cache())) as toolkit:
        result.outcome, result.seed = check_program(toolkit, path, flags, trial, limits), seed
        result.outcome.flags.append(Finding("note", f"it has had only the race check: {why}"))
        result.where = f"emulator, {layout}"
    return result


def _check_workload(request: Request, loaded: Workload, project: Project | None) -> Result:
    source = read_source(request.file) if request.file else loaded.seed
    is_compared = not request.file and not request.build_only
    reference = choose_reference(loaded, request.reference, inherit=is_compared)
    require(workload_claims(loaded))
    loaded = reference.adopted_by(loaded) if reference else loaded
    with _judging(request.file or loaded.seed_path) as result, excusing(reference):
        result.reference = reference.commit if reference else None
        if frozen := judge.frozen_text_finding(loaded, source, str(request.file)):
            result.outcome = Outcome(frozen)
        elif request.build_only:
            result.outcome = judge.build_only(loaded, source, request.arch, _cache_of(project))
        else:
            usual = 0 if loaded.spec.is_standalone else secrets.randbelow(10**6)
            result.seed = usual if request.seed is None else request.seed
            with closing(_open(request, loaded, project, result.seed)) as cascade:
                result.outcome, result.timing = _run(request, cascade, reference, source)
            result.key, result.where = cascade.key, describe.placing(cascade.key, loaded.overrides)
    return result


def _open(
    request: Request, loaded: Workload, project: Project | None, seed: int
) -> choose.AnyCascade:
    placing = standalone.within_reach(loaded, request.placing(loaded.spec.ranks))
    return choose.open_cascade(loaded, placing, request.settings(project), _cache_of(project), seed)


def _run(
    request: Request, cascade: choose.AnyCascade, reference: Reference | None, source: str
) -> tuple[Outcome, Timing | None]:
    if isinstance(cascade, SelfJudged):
        return standalone.judge(cascade, source, request.max_ms, request.min_score)
    outcome = judge_against(reference, cascade, source)
    timing = outcome.measurements[-1].timing if outcome.measurements else None
    return judge.hold_to(outcome, request.max_ms) if request.max_ms else outcome, timing


def _cache_of(project: Project | None) -> Callable[[], Path]:
    return project.cache if project else build.default_cache
