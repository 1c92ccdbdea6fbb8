"""Drafts the workload.toml for a program, and copies a bundled workload."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.errors import InputError
from engine.onboard.parts import Parts, find_parts
from engine.onboard.survey import Survey, survey
from engine.templates import templates_in
from engine.tomlfile import parse_toml
from engine.workload.blocks import check_source, decode
from engine.workload.build import SOURCE_SUFFIXES
from engine.workload.files import MANIFEST, inside
from engine.workload.load import load_workload
from engine.workload.marks import check_marks
from engine.workload.spec import Spec
from engine.writing import write_new_file, write_new_folder

_PLACEHOLDER = 64


@dataclass(frozen=True)
class Wishes:
    """What the command line adds to what is found."""

    macros: Sequence[str] = ()
    folders: Sequence[Path] = ()
    arguments: Sequence[str] = ()
    evaluator: Path | None = None


@dataclass(frozen=True)
class Plan:
    folder: Path
    text: str
    spec: Spec
    found: Survey
    parts: Parts

    @property
    def manifest(self) -> Path:
        return self.folder / MANIFEST

    def write(self) -> None:
        try:
            write_new_file(self.manifest, self.text.encode())
        except FileExistsError:
            raise InputError(
                f"{self.manifest} is already there, and is never overwritten",
                "Add --print to see what would be written. A folder holds one workload.",
            ) from None


def plan_workload(program: Path, root: Path | None, wishes: Wishes) -> Plan:
    """Its folder is the nearest that holds all of the program's own files."""
    program = program.resolve()
    root = root if root and program.is_relative_to(root) else program.parent
    parts = find_parts(program, root, wishes.folders)
    source, *others = map(decode, parts.files.values())
    is_compiled = not wishes.evaluator and program.suffix in SOURCE_SUFFIXES
    check_source(source, str(program), is_compiled)
    check_marks(source, str(program))
    found = survey(source, "\n".join(others))
    _check_kind(program, found, wishes)
    installed = [each for each in parts.include if not each.is_relative_to(root)]
    own = [path.parent for path in parts.files if not any(map(path.is_relative_to, installed))]
    own += [each for each in parts.include if each not in installed]
    own += [wishes.evaluator.parent] if wishes.evaluator else []
    folder = Path(os.path.commonpath([program.parent, *own]))
    text = _manifest(program, folder, found, parts, wishes)
    spec = parse_toml(text.encode(), folder / MANIFEST, Spec, "docs/reference/workloads.md")
    return Plan(folder, text, spec, found, parts)


def copy_bundled(name: str, root: Path) -> Path:
    folder = root / "workloads" / name
    if os.path.lexists(folder):
        raise InputError(f"{folder} is already there, and is never overwritten", "Edit that one.")
    write_new_folder(folder, load_workload(name).files)
    return folder


def _check_kind(program: Path, found: Survey, wishes: Wishes) -> None:
    if found.analysis.harnessed and (wishes.arguments or wishes.evaluator):
        raise InputError(
            f"{program} has a CUCO_WORKLOAD line, so the harness runs and judges it",
            "Leave out --arg and --evaluator.",
        )
    if not (found.analysis.harnessed or found.has_main or wishes.evaluator):
        raise InputError(
            f"{program} has neither a main function nor a CUCO_WORKLOAD line",
            "Name the file that has one, or a script that scores this one with --evaluator.",
        )


def _manifest(program: Path, folder: Path, found: Survey, parts: Parts, wishes: Wishes) -> str:
    def named(path: Path) -> str:
        is_own = path.is_relative_to(folder)
        return inside(folder, str(path.relative_to(folder))) if is_own else str(path)

    openmp = ["-Xcompiler -fopenmp"] if found.uses_openmp else []
    build = {
        "sources": (list(map(named, parts.sources)), "lib/norm.cu", "compiled beside it"),
        "include": (list(map(named, parts.include)), "include", "folders of headers"),
        "defines": (wishes.macros, "TILE=64", "as for -D"),
        "flags": (openmp, "--use_fast_math", "for nvcc"),
        "libraries": (parts.libraries, "cublas", "beside CUDA's runtime, NCCL and MPI"),
        "library_folders": ((), "$CUDNN_HOME/lib", "where those are"),
    }
    template = templates_in(Path(__file__).parent).get_template("workload.toml.j2")
    return template.render(
        is_harnessed=found.analysis.harnessed,
        source=named(program),
        evaluator=wishes.evaluator and named(wishes.evaluator),
        arguments=wishes.arguments,
        found=found,
        build=build,
        placeholder=_PLACEHOLDER,
        quoted=_quoted,
        around=lambda value: " ".join(str(n) for n in (value // 2, value, 2 * value) if n),
    )


def _quoted(value: str | Sequence[str]) -> str:
    """JSON's strings and lists are TOML's too."""
    text = json.dumps(value, ensure_ascii=False)
    if not text.isprintable():
        raise InputError(f"{text} has a character that is not text", "Spell it in UTF-8.")
    return text
