"""Finds the headers, sources and libraries that a program is built from."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from engine.emulate.toolkit import HEADERS
from engine.onboard.linking import definer_of, is_program, undefined_in
from engine.tomlfile import read_bytes
from engine.workload.build import SOURCE_SUFFIXES
from engine.workload.files import includes_of

_LIBRARIES = {
    r"cublas\w*|cuco_projection": "cublas",
    r"curand": "curand",
    r"cufft\w*": "cufft",
    r"cusparse(_v2)?": "cusparse",
    r"cusolver\w+": "cusolver",
    r"cudnn": "cudnn",
    r"cutensor": "cutensor",
    r"nvrtc": "nvrtc",
    r"zlib": "z",
}
_VENDORS_HEADER = re.compile(r"cuda|nccl|nv|curand|cub/|thrust/|omp\.h|cooperative_groups")
_HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".cuh")
_MOST_FILES = 50_000  # outside a repository, the folder may be a whole home


@dataclass
class Parts:
    files: dict[Path, bytes] = field(default_factory=dict)  # the program, and all that it reaches
    sources: list[Path] = field(default_factory=list)  # those to compile beside it
    include: list[Path] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)
    unfound: list[str] = field(default_factory=list)

    @property
    def headers(self) -> list[Path]:
        return [path for path in list(self.files)[1:] if path not in self.sources]


def find_parts(program: Path, root: Path, include: Sequence[Path]) -> Parts:
    """What is not beside its includer or in `include` is looked for under `root`."""
    parts = Parts(include=list(include))
    tree = list(islice(_files_under(root), _MOST_FILES))
    _add(parts, program, root, tree)
    sources = [path for path in tree if path.suffix in SOURCE_SUFFIXES]
    while source := next(_needed(parts, program, sources), None):
        parts.sources.append(source)
        _add(parts, source, root, tree)
    return parts


def _needed(parts: Parts, program: Path, sources: list[Path]) -> Iterator[Path]:
    """Sources that are no part of it yet: those named as a header is, and then those that define
    what it calls."""
    headers = (path for path in parts.files if path.suffix in _HEADER_SUFFIXES)
    named = (_implementation(header, sources) for header in headers)
    yield from (path for path in named if path and path not in parts.files)
    others = [path for path in sources if path not in parts.files]
    names = undefined_in(parts.files.values())
    yield from filter(None, (definer_of(name, program, others) for name in names))


def _add(parts: Parts, path: Path, root: Path, tree: list[Path]) -> None:
    if path in parts.files:
        return
    parts.files[path] = read_bytes(path)
    for name, is_quoted in includes_of(parts.files[path]):
        places = [path.parent, *parts.include] if is_quoted else parts.include
        beside = (Path(os.path.normpath(place / name)) for place in places)
        if found := next(filter(os.path.isfile, beside), None):
            if is_quoted or found.is_relative_to(root):
                _add(parts, found, root, tree)
        elif library := _library_of(name):
            parts.libraries += [library] if library not in parts.libraries else []
        elif _is_toolkits(name) or (not is_quoted and _is_systems(name)):
            continue
        elif len(alike := [each for each in tree if str(each).endswith(f"/{name}")]) == 1:
            parts.include.append(Path(str(alike[0]).removesuffix(name)))
            _add(parts, alike[0], root, tree)
        elif name not in parts.unfound and not _is_systems(name):
            parts.unfound.append(name)


def _library_of(header: str) -> str | None:
    found = (name for stem, name in _LIBRARIES.items() if re.fullmatch(rf"({stem})\.h", header))
    return next(found, None)


def _is_toolkits(header: str) -> bool:
    """CUDA's, NCCL's, MPI's or the harness's: the emulator has a stand-in for each."""
    return any(os.path.isfile(folder / header) for folder in HEADERS)  # noqa: PTH113


def _is_systems(header: str) -> bool:
    """A program's own header may have such a name too, as "error.h" or "cuda_utils.h" do."""
    folders = [Path("/usr/include"), *Path("/usr/include").glob("*-linux-gnu")]
    folders += Path("/usr/lib/gcc").glob("*/*/include")
    is_there = any(os.path.isfile(folder / header) for folder in folders)  # noqa: PTH113
    return is_there or "." not in header or bool(_VENDORS_HEADER.match(header))


def _implementation(header: Path, sources: list[Path]) -> Path | None:
    """The one source of the same name, unless that is a program itself."""
    alike = [each for each in sources if each.stem == header.stem]
    alike = [each for each in alike if each.parent == header.parent] or alike
    return alike[0] if len(alike) == 1 and not is_program(read_bytes(alike[0])) else None


def _files_under(root: Path) -> Iterator[Path]:
    for folder, inner, names in os.walk(root):
        inner[:] = sorted(name for name in inner if name[0] != "." and name != "site-packages")
        yield from (Path(folder, name) for name in sorted(names))
