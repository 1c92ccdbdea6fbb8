"""A file that is a workload without a workload.toml: a program, or one with an evaluator."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from engine.emulate.includes import reached_from
from engine.errors import InputError
from engine.tomlfile import read_bytes
from engine.workload.blocks import read_source
from engine.workload.build import is_installed
from engine.workload.entry import is_harnessed
from engine.workload.files import includes_of

Given = Mapping[str, Any]  # keys of workload.toml that the command line has set

PROGRAM_SUFFIXES = (".cu", ".cpp", ".cc")


def given_by_flags(
    macros: Sequence[str],
    folders: Sequence[Path],
    arguments: Sequence[str],
    evaluator: Path | None,
    python: str | None,
) -> Given:
    """With whole paths, since the engine has another working directory."""
    build = {"defines": list(filter(None, macros)), "include": list(map(str, folders))}
    given = {
        "build": {name: values for name, values in build.items() if values},
        "arguments": list(arguments),
        "evaluator": evaluator and str(evaluator.parent.resolve() / evaluator.name),
        "python": python and find_python(python, Path.cwd()),
    }
    return {name: value for name, value in given.items() if value}


def as_flags(given: Given, folder: Path) -> list[str]:
    build = given.get("build", {})
    return [
        *(f"-D{each}" for each in build.get("defines", ())),
        *(f"-I{folder / each}" for each in build.get("include", ())),
        *(f"--arg={each}" for each in given.get("arguments", ())),
        *(f"--{name}={given[name]}" for name in ("evaluator", "python") if name in given),
    ]


def find_python(name: str | None, folder: Path) -> str:
    """By default the one that the user's shell would run, and not ours: an evaluator needs their
    packages. Links are kept, since that is how a virtual environment is known."""
    if name is None:
        return str(Path(shutil.which("python3") or sys.executable).absolute())
    if found := shutil.which(folder / os.path.expanduser(name) if "/" in name else name):  # noqa: PTH111
        return str(Path(found).absolute())
    raise InputError(f"there is no Python at '{name}'", "Give --python a program's name or path.")


def can_stand_alone(path: Path, given: Given) -> bool:
    if not path.is_file() or path.name == "workload.toml":
        return False
    if given.get("evaluator"):
        return True
    return path.suffix in PROGRAM_SUFFIXES and not is_harnessed(read_source(path))


def describe_bare(path: Path, root: Path | None, given: Given) -> tuple[Path, Given]:
    """Its folder, which is the nearest that holds its headers too, and what stands for its
    manifest. A -I folder is a part of it only within the repository, or beside the file."""
    path, build = path.resolve(), dict(given.get("build", {}))
    homes = [path.parent, *([root] if root and path.is_relative_to(root) else [])]
    folders = list(map(Path, build.get("include", ())))
    own = [each for each in folders if any(map(each.is_relative_to, homes))]
    reached = reached_from(path, own)
    parents = (os.path.normpath(each.parent) for each in reached)
    folder = Path(os.path.commonpath([*parents, *own]))
    if folders:
        build["include"] = [_within(each, folder) if each in own else str(each) for each in folders]
    headers = (name for each in reached for name, _ in includes_of(read_bytes(each)))
    if any(name.startswith("cublas") for name in headers):
        build["libraries"] = ["cublas"]
    bare = {"kind": "standalone", "source": str(path.relative_to(folder))}
    return folder, {**bare, **given, **({"build": build} if build else {})}


def with_given(keys: dict[str, Any], given: Given) -> dict[str, Any]:
    """Flags replace a manifest's keys, but add to the lists of its [build]."""
    build = dict(keys.get("build", {}))
    for name, values in given.get("build", {}).items():
        build[name] = [*build.get(name, ()), *values]
    return {**keys, **given, "build": build}


def _within(path: Path, folder: Path) -> str:
    name = str(path.relative_to(folder))
    return f"./{name}" if is_installed(name) else name
