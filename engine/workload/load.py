"""Finds a workload and reads all of its files, once, so that later edits cannot reach a session."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import ValidationError

from engine.errors import InputError, as_listed, choices
from engine.limits import MAX_SETTINGS_BYTES, MAX_SOURCE_BYTES
from engine.resources import bundled
from engine.tomlfile import check_size, parse_toml, read_bytes, read_toml
from engine.workload.bare import (
    PROGRAM_SUFFIXES,
    Given,
    as_flags,
    can_stand_alone,
    describe_bare,
    find_python,
    with_given,
)
from engine.workload.blocks import check_source, decode, find_blocks, replace_block
from engine.workload.build import Arguments, compiler_arguments
from engine.workload.files import MANIFEST as MANIFEST
from engine.workload.files import inside, read_with_includes
from engine.workload.marks import check_marks, check_searched, find_marks
from engine.workload.shapes import parse_shape
from engine.workload.spec import Shape, Spec
from engine.workload.stages import RULES_CONSTANTS

SCHEDULE_BLOCK = "schedule"
_MANUAL = "docs/reference/workloads.md"


@dataclass(frozen=True)
class Workload:
    name: str
    folder: Path
    spec: Spec
    files: dict[str, bytes]  # by path within the folder
    overrides: Shape = field(default_factory=dict)  # what `--shape` has set in `spec.shape`
    given: Given = field(default_factory=dict)  # a bare file has these keys, and no manifest

    @property
    def seed(self) -> str:
        return decode(self.files[self.spec.source])

    @property
    def seed_path(self) -> Path:
        return self.folder / self.spec.source

    @property
    def is_cuda(self) -> bool:
        """Else it is in any language, and directives mean nothing to it."""
        is_cpp = self.spec.source.endswith(PROGRAM_SUFFIXES)
        has_nccl = is_cpp and any(b"nccl" in data for data in self.files.values())
        return not self.spec.evaluator or has_nccl

    @property
    def named(self) -> list[str]:
        """The words by which `cuco check` finds it."""
        path = self.folder if MANIFEST in self.files else self.seed_path
        return [str(path), *as_flags(self.given, self.folder)]

    def arguments(self, toolkit: Sequence[Path] = ()) -> Arguments:
        """What [build] adds to a compiler's command."""
        return compiler_arguments(self.spec.build, self.folder, toolkit)

    def environment(self, base: Mapping[str, str]) -> dict[str, str]:
        """`base`, with [environment] and the workload's library folders."""
        folders = [base.get("LD_LIBRARY_PATH"), *map(str, self.arguments().library_folders)]
        search_path = ":".join(filter(None, folders))
        loader = {"LD_LIBRARY_PATH": search_path} if search_path else {}
        return {**base, **self.spec.environment, **loader}

    def with_shape(self, texts: Sequence[str]) -> "Workload":
        """Each text is one `--shape`. It is as if [shape] had been edited: check shapes keep
        their own numbers, and take the others from it."""
        return self.overridden(parse_shape(self.spec, texts))

    def overridden(self, values: Shape) -> "Workload":
        spec = self.spec.model_copy(update={"shape": self.spec.shape | values})
        return replace(self, spec=spec, overrides=self.overrides | values)


def bundled_names() -> list[str]:
    return sorted(path.parent.name for path in bundled("workloads").glob(f"*/{MANIFEST}"))


def load_workload(
    name: str, root: Path | None = None, given: Given | None = None, is_searched: bool = True
) -> Workload:
    """A standalone source that is only to be run may have any markers."""
    path, given = Path(name), given or {}
    is_bare = can_stand_alone(path, given) and not manifest_of(path)
    folder, given = describe_bare(path, root, given) if is_bare else (_locate(name, root), given)
    folder = folder.resolve()
    if not str(folder).isprintable():
        raise InputError(f"{folder} has a character that is not text", "Rename the folder.")
    files = {} if is_bare else {MANIFEST: read_bytes(folder / MANIFEST, MAX_SETTINGS_BYTES)}
    spec = _spec_of(folder, files, given)
    spec = spec.model_copy(update={"source": inside(folder, spec.source)})
    if spec.reference:
        spec = spec.model_copy(update={"reference": inside(folder, spec.reference)})
    _read_sources(folder, spec, files)
    if spec.evaluator:  # so that a resume from another shell has the same
        given = {**given, "python": find_python(spec.python, folder)}
        spec = spec.model_copy(update={"python": given["python"]})
    workload = Workload(path.stem if is_bare else folder.name, folder, spec, files, given=given)
    if is_searched or not spec.is_standalone:
        _check_seed(workload)
    _check_reference(workload)
    return workload


def _read_sources(folder: Path, spec: Spec, files: dict[str, bytes]) -> None:
    """Adds them to `files`, with the headers that they reach."""
    if not os.path.lexists(folder / spec.source):
        remedy = f"Set `source` in {folder / MANIFEST} to the program's main file."
        raise InputError(f"{folder / spec.source}: No such file or directory", remedy)
    with suppress(OSError):  # reading it says what is wrong
        size = (folder / spec.source).stat().st_size
        check_size(str(folder / spec.source), size, MAX_SOURCE_BYTES)
    include = [inside(folder, each) for each in spec.build.own_include]
    for missing in (each for each in include if not (folder / each).is_dir()):
        raise InputError(
            f"{folder / MANIFEST}: [build] names '{missing}', which is not a folder",
            "Give `include` folders as they are seen from there.",
        )
    for file in filter(None, (spec.source, spec.reference, *spec.build.sources)):
        read_with_includes(folder, inside(folder, file), include, files)


def restore_workload(
    name: str, folder: Path, files: dict[str, bytes], given: Given | None = None
) -> Workload:
    """From the files that `load_workload` read, whatever has become of the folder."""
    spec = _spec_of(folder, files, given or {})
    paths = {"source": spec.source, "reference": spec.reference}
    normal = {key: os.path.normpath(path) for key, path in paths.items() if path}
    return Workload(name, folder, spec.model_copy(update=normal), files, given=given or {})


def _spec_of(folder: Path, files: dict[str, bytes], given: Given) -> Spec:
    spec = parse_toml(files.get(MANIFEST, b""), folder / MANIFEST, Spec, _MANUAL)
    if given and MANIFEST in files and not spec.is_standalone:
        raise InputError(
            f"{folder / MANIFEST} describes a harnessed workload",
            "-D, -I, --arg and --evaluator are for a program with its own main. Leave them out.",
        )
    if not given:
        return spec
    try:
        return Spec.model_validate(with_given(spec.model_dump(exclude_unset=True), given))
    except ValidationError as error:
        cause = error.errors()[0]["msg"].removeprefix("Value error, ")
    except UnicodeEncodeError:  # pydantic's, for a complaint that quotes such a flag
        cause = "a flag has a character that is not text"
    raise InputError(cause, "Correct that flag.")


def manifest_of(path: Path) -> Path | None:
    """The nearest in its repository that names it as the source. It lies further up where the
    program's headers do."""
    home = path.parent.resolve()
    for folder in (home, *home.parents):
        manifest = folder / MANIFEST
        # A mistake in some other program's manifest should not stop this one.
        if manifest.is_file() and (
            folder == home or os.fsencode(path.name) in read_bytes(manifest)
        ):
            source = folder / read_toml(manifest, Spec, _MANUAL).source
            if path.resolve() == source.resolve():
                return manifest
        if os.path.lexists(folder / ".git"):
            break
    return None


def _locate(name: str, root: Path | None) -> Path:
    if not os.path.lexists(name):
        name = as_listed(name, bundled_names())
    if name in bundled_names():
        own = root / "workloads" / name if root else None
        folder = own if own and (own / MANIFEST).is_file() else bundled("workloads") / name
        if Path(name, MANIFEST).is_file() and not folder.samefile(name):
            raise InputError(
                f"'{name}' could mean the folder here, or {folder}",
                f"Write ./{name} for the one here, or the other's whole path.",
            )
        return folder
    path = Path(name)
    if not path.exists() and (path.suffix or "/" in name):
        raise InputError(f"there is no file or folder '{name}'", "Check its spelling.")
    if not path.exists():
        remedy = f"{choices(name, bundled_names())} Or give the path of a workload's folder."
        raise InputError(f"there is no workload named '{name}'", remedy)
    if path.is_file() and (manifest := manifest_of(path)):
        return manifest.parent
    folder = path if path.is_dir() else path.parent
    if not (folder / MANIFEST).is_file():
        raise InputError(
            f"{folder.resolve()} has no {MANIFEST}",
            "`cuco init FILE` writes one for a program. Or name a file with --evaluator.",
        )
    if path.is_file() and path.name != MANIFEST:
        source = read_toml(folder / MANIFEST, Spec, _MANUAL).source
        raise InputError(
            f"{path} is not the source that {folder / MANIFEST} names ({source})",
            f"Set `source` there, or judge the file with `cuco check {folder} {path}`.",
        )
    return folder


def _check_seed(workload: Workload) -> None:
    path, schedule = workload.seed_path, workload.spec.schedule
    check_source(workload.seed, str(path), is_compiled=not workload.spec.evaluator)
    check_marks(workload.seed, str(path))
    for name in workload.files.keys() - {workload.spec.source, workload.spec.reference, MANIFEST}:
        check_searched(decode(workload.files[name]), workload.seed, str(workload.folder / name))
    blocks = [block.name for block in find_blocks(workload.seed)]
    if schedule is None:
        return
    if blocks.count(SCHEDULE_BLOCK) != 1:
        raise InputError(
            f"{path} must have exactly one block named '{SCHEDULE_BLOCK}'",
            f"Put the Schedule class between `// EVOLVE-BLOCK-START {SCHEDULE_BLOCK}` and "
            "`// EVOLVE-BLOCK-END`.",
        )
    sources = (data for name, data in workload.files.items() if name != MANIFEST)
    words = set(re.findall(r"\w+", decode(b"\n".join(sources))))
    for symbol in sorted(schedule.symbols() - words):
        raise InputError(
            f"{workload.folder / MANIFEST} names '{symbol}', which {path.name} does not have",
            "Correct the name in [schedule], or define it in the source.",
        )
    knobs = {mark.name for mark in find_marks(replace_block(workload.seed, SCHEDULE_BLOCK, ""))}
    for name in sorted(knobs & RULES_CONSTANTS):
        raise InputError(
            f"{path} has a knob named {name}, as the rules' schedules do", "Rename it."
        )


def _check_reference(workload: Workload) -> None:
    if name := workload.spec.reference:
        try:
            compile(workload.files[name], name, "exec")
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise InputError(
                f"{workload.folder / name} is not valid Python: {error}", "Correct that line."
            ) from None
