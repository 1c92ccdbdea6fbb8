"""`cuco init`."""

import os
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cuco_tui.cli import options
from engine.errors import InputError, as_listed, choices

if TYPE_CHECKING:
    from engine.onboard.plan import Plan


@click.command(short_help="Write a workload.toml for your program, or copy a bundled one.")
@click.argument("name", metavar="FILE|NAME")
@click.option("--print", "only_print", is_flag=True, help="Print the file, and write nothing.")
@click.option("--mark", is_flag=True, help="Add evolve markers to FILE, if it has none.")
@click.option(
    "--evaluator",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    metavar="FILE",
    help="A script that scores it.",
)
@options.program
def init(name: str, only_print: bool, mark: bool, **wishes: Any) -> None:
    """Analyse FILE, write a commented workload.toml for it, and say what to do next. Given the NAME
    of a bundled workload, copy that to workloads/NAME to edit.

    Nothing is compiled or run. A workload.toml or a copy that is there is never overwritten.
    """
    from cuco_tui.cli import output
    from engine.onboard.plan import Wishes, plan_workload
    from engine.session.project import Project

    project = Project.find_if_any()
    root = project.root if project else None
    if only_print and mark:
        raise click.UsageError("--print writes nothing, so it cannot go with --mark.")
    if not os.path.isfile(name):  # noqa: PTH113 (a name that is too long does not raise)
        _copy(name, root, has_flags=any((only_print, mark, *wishes.values())))
        return
    plan = plan_workload(Path(name), root, Wishes(**wishes))
    if only_print:
        output.print_text(plan.text)
        return
    is_kept = mark and plan.manifest.exists()
    if mark and _mark(Path(name)):
        plan = plan_workload(Path(name), root, Wishes(**wishes))
    if not is_kept:
        plan.write()
    output.print_fields([("kept" if is_kept else "wrote", _near(plan.manifest)), *_findings(plan)])
    _print_steps(_steps(plan, name), root)


def _copy(name: str, root: Path | None, has_flags: bool) -> None:
    from cuco_tui.cli import output
    from engine.onboard.plan import copy_bundled
    from engine.workload.load import bundled_names

    if (name := as_listed(name, bundled_names())) not in bundled_names():
        raise InputError(
            f"'{name}' is no file, and no bundled workload",
            f"{choices(name, bundled_names())} Or name your program's main source file.",
        )
    if has_flags:
        raise click.UsageError("A bundled workload is copied as it is; flags are for a FILE.")
    folder = copy_bundled(name, root or Path.cwd())
    output.print_fields([("wrote", _near(folder)), ("files", _names(sorted(folder.iterdir())))])
    steps = [f"Edit it. In this repository, the name {name} now means your copy."]
    _print_steps([*steps, *_commands(name, "verifies and times it")], root)


def _mark(path: Path) -> bool:
    from engine.fastpath.mark import mark
    from engine.workload.blocks import decode, encode

    source = decode(path.read_bytes())
    if (marked := mark(source)) != source:
        _replace(path.resolve(), encode(marked))
    return marked != source


def _replace(path: Path, data: bytes) -> None:
    """By a rename, so that a full disk cannot take the person's source."""
    import shutil
    from tempfile import TemporaryDirectory

    path.open("ab").close()  # a rename would not ask whether the file may be written
    with TemporaryDirectory(dir=path.parent, prefix=".cuco-") as folder:
        (new := Path(folder, path.name)).write_bytes(data)
        shutil.copymode(path, new)
        new.replace(path)


def _findings(plan: "Plan") -> Iterator[tuple[str, object]]:
    found, spec = plan.found, plan.spec
    calls = dict.fromkeys(f"{each.name} (line {each.line})" for each in found.analysis.collectives)
    if spec.evaluator:
        yield "kind", f"scored by {spec.evaluator}"
    else:
        yield "kind", spec.kind
        yield "ranks", f"{spec.ranks}; {found.ranks.reason or 'a guess'}"
        yield "collectives", ", ".join(calls) or "none in this file"
        yield "headers", _names(plan.parts.headers) or None
        yield "sources", ", ".join(spec.build.sources) or None
        yield "libraries", ", ".join(spec.build.libraries) or None
    if spec.kind == "standalone":
        yield "verdict", f"{'prints' if found.prints_verdict else 'lacks'} `Verification: PASS`"
        yield "time", f"{'prints' if found.prints_time else 'lacks'} `Time: X ms`"
    yield "blocks", found.blocks or "no evolve markers"
    yield "knobs", ", ".join(found.knobs) or None
    likely = (f"{each.name} (line {each.line})" for each in found.likely_knobs)
    yield "likely knobs", ", ".join(likely) or None


def _steps(plan: "Plan", name: str) -> Iterator[str]:
    found, spec = plan.found, plan.spec
    if plan.parts.unfound and not spec.evaluator:
        yield f"Add the folder of {', '.join(plan.parts.unfound)} to `include`; it was not found."
    if spec.kind == "standalone":
        yield from _to_be_run_as_it_is(plan)
    if spec.shape:
        yield f"Set {', '.join(spec.shape)} under [shape]; the numbers there are placeholders."
    if not found.blocks and spec.evaluator:
        yield "Put what may change between EVOLVE-BLOCK-START and EVOLVE-BLOCK-END comments."
    elif not found.blocks:
        marking = f"cuco init {shlex.quote(name)} --mark"
        yield f"Evolve blocks will be chosen for you. To see and move them, run `{marking}`."
    if found.likely_knobs:
        yield "Mark the knobs that you want searched; the end of workload.toml shows how."
    folder = _near(plan.folder)
    yield from _commands(folder if folder[0] in "./" else f"./{folder}", "runs it once")
    if not spec.evaluator:
        yield "For overlap without a model, describe it as stages: see docs/your-workload.md."


def _to_be_run_as_it_is(plan: "Plan") -> Iterator[str]:
    found, defined = plan.found, (each.partition("=")[0] for each in plan.spec.build.defines)
    if found.mpi_macro and found.mpi_macro not in defined:
        yield f'Add "{found.mpi_macro}" to `defines`; without it, the program does not start MPI.'
    if found.drives_many_gpus:
        yield "Give each GPU a process: start MPI, and use ncclCommInitRank for ncclCommInitAll."
    if not found.prints_verdict:
        yield "Make it check its result, and print `Verification: PASS` or `Verification: FAIL`."
    if not found.prints_time:
        yield "Make it print `Time: X ms`, for the part that should get faster."


def _commands(workload: str, checking: str) -> list[str]:
    word = shlex.quote(workload)
    return [f"`cuco check {word}` {checking}.", f"`cuco run {word}` starts a search."]


def _print_steps(steps: Iterable[str], root: Path | None) -> None:
    from cuco_tui.cli import output

    first = [] if root else ["Run `git init`, since results are kept as commits."]
    output.print_line("\nNext")
    for number, step in enumerate([*first, *steps], 1):
        output.print_line(f"  {number}. {step}")


def _near(path: Path) -> str:
    return os.path.relpath(path)


def _names(paths: Iterable[Path]) -> str:
    return ", ".join(path.name for path in paths)
