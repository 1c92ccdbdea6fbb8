"""`cuco convert`."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from cuco_tui.cli import options
from engine.errors import InputError

if TYPE_CHECKING:
    from engine.evaluate.results import Outcome
    from engine.fastpath.program import Program

_STAGES = ("original", "set-up", "converted")
_EXIT_CODES = {"pass": 0, "fail": 1, "refused": 1, "unsupported": 125}
_PROGRAM_RANKS = 2


@dataclass(frozen=True)
class _Request:
    name: str
    backend: str
    out: Path | None
    ranks: int | None
    timeout: float | None
    macros: tuple[str, ...]
    folders: tuple[Path, ...]
    arguments: tuple[str, ...]


@click.command(short_help="Convert a program to GIN or LSA by rule, and verify it.")
@click.argument("name", metavar="FILE|WORKLOAD")
@click.option(
    "--backend",
    type=click.Choice(["gin", "lsa"], case_sensitive=False),
    required=True,
    help="Puts over the network, or stores into a peer's memory.",
)
@click.option(
    "-o",
    "--output",
    "out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="OUT",
    help="Where to write it.  [default: NAME.BACKEND.cu here, if that is new]",
)
@click.option(
    "--ranks",
    type=click.IntRange(1, 8),
    metavar="N",
    help="How many ranks to verify on.  [default: the workload's, or 2]",
)
@click.option(
    "--timeout",
    type=options.Positive(),
    metavar="SECONDS",
    help="When a run counts as hung.  [default: 20]",
)
@options.program
@options.as_json
def convert(as_json: bool, **flags: Any) -> None:
    """Replace every NCCL collective with communication that kernels start, without a model.

    The original, the set-up stage and the result each run in the emulator, and the result is
    written only if all three pass. Exits with 0 if so, 1 if the rules refuse or a stage fails, and
    125 if the emulator cannot run the program.
    """
    from engine.evaluate.results import Finding, Outcome
    from engine.fastpath.convert import rewrite
    from engine.fastpath.program import read_program
    from engine.session.project import Project
    from engine.space.directive import Backend
    from engine.workload.blocks import encode

    request, project = _Request(**flags), Project.find_if_any()
    root = project.root if project else None
    program = read_program(request.name, root)
    out = _destination(request, program.path)
    try:
        conversion = rewrite.convert(program.source, Backend(request.backend))
    except rewrite.NoRuleError as error:
        refusal = Outcome(Finding("no-rule", str(error), error.line))
        _report_and_exit("refused", {}, refusal, None, as_json)
    sources, stages = (program.source, conversion.set_up, conversion.source), {}
    for stage, outcome in zip(_STAGES, _verify(request, program, sources, root), strict=True):
        kind = outcome.failure and outcome.failure.kind
        stages[stage] = "pass" if not kind else "unsupported" if kind == "unsupported" else "fail"
        if outcome.failure:
            _report_and_exit(stages[stage], stages, outcome, None, as_json)
    out.write_bytes(encode(conversion.source))
    _report_and_exit("pass", stages, Outcome(), out, as_json)


def _destination(request: _Request, source: Path) -> Path:
    is_seed = (source.parent / "workload.toml").is_file()
    stem = source.resolve().parent.name if is_seed else source.stem
    out = request.out or Path(f"{stem}.{request.backend}.cu")
    if out.exists() and out.samefile(source):
        raise InputError(f"{out} is the input, which is never overwritten", "Name another with -o.")
    if out.exists() and not request.out:
        raise InputError(f"{out} is already there", f"Name another file with -o, or -o {out}.")
    if not out.parent.is_dir():
        raise InputError(f"there is no folder {out.parent}", "Make it, or name another with -o.")
    return out


def _verify(
    request: _Request, program: "Program", sources: tuple[str, ...], root: Path | None
) -> Iterator["Outcome"]:
    import secrets

    from engine.config import load_config
    from engine.emulate.race import Layout
    from engine.emulate.run import Limits, Trial
    from engine.emulate.standalone import flags_of
    from engine.fastpath.read.unit import Unit
    from engine.fastpath.verify import verify_program, verify_standalone, verify_workload
    from engine.workload.bare import given_by_flags
    from engine.workload.load import load_workload

    limits = Limits(load_config(root, timeout=request.timeout).measure.timeout)
    if Unit(program.source).harness:
        if request.macros or request.folders or request.arguments:
            raise click.UsageError("-D, -I and --arg are for a program with its own main.")
        workload = load_workload(str((program.manifest or program.path).resolve()), root)
        layout = Layout(request.ranks or workload.spec.ranks)
        outcomes = verify_workload(workload, sources, layout, secrets.randbelow(10**6), limits)
    elif program.manifest:
        given = given_by_flags(request.macros, request.folders, request.arguments, None, None)
        workload = load_workload(str(program.manifest), root, given)
        ranks = request.ranks or workload.spec.ranks
        outcomes = verify_standalone(workload, sources, ranks, limits)
    else:
        ranks = request.ranks or _PROGRAM_RANKS
        flags = flags_of(request.macros, request.folders)
        trial = Trial(ranks, ranks, arguments=request.arguments)
        outcomes = verify_program(program.path, sources, flags, trial, limits)
    return click.get_current_context().with_resource(closing(outcomes))


def _report_and_exit(
    verdict: str, stages: dict[str, str], outcome: "Outcome", out: Path | None, as_json: bool
) -> NoReturn:
    from cuco_tui import describe
    from cuco_tui.cli import output

    if as_json:
        findings = [vars(finding) for finding in outcome.findings]
        written = str(out) if out else None
        output.print_json(
            {"verdict": verdict, "stages": stages, "findings": findings, "output": written}
        )
    else:
        found = [("finding", describe.finding(finding)) for finding in outcome.findings]
        output.print_fields([("verdict", verdict), *stages.items(), *found, ("written", out)])
        if outcome.failure:
            output.print_detail(outcome.log)
    click.get_current_context().exit(_EXIT_CODES[verdict])
