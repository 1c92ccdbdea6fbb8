"""The [build] and [environment] tables, and the compiler's arguments that follow from them."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from engine.errors import InputError
from engine.tomlfile import Table
from engine.workload.flags import check_define, check_flag, check_variable, joined

SOURCE_SUFFIXES = (".cu", ".cpp", ".cc", ".cxx", ".c")
CUBLAS = ("cublas", "cublaslt")
# Every build has the right release of these already, or needs none.
_ALWAYS_LINKED = ("cudart", "nccl", "mpi")
_BUILT_FROM = re.compile(r"\.(h|hh|hpp|hxx|cuh|inc|inl|ipp|tpp|a|so[.\d]*)$")
_SHELL_CHARACTERS = re.compile(r"[$`\"\\,]")


def is_installed(folder: str) -> bool:
    """Such a folder belongs to the machine. Any other is a part of the workload."""
    return folder.startswith(("/", "~", "$"))


def check_path(path: str) -> str:
    if found := _SHELL_CHARACTERS.search(path):
        raise ValueError(f"nvcc cannot take '{path}', because of the {found[0]} in it")
    return os.path.normpath(path)


def _folder(path: str) -> str:
    return path if is_installed(path) else check_path(path)


def _source(path: str) -> str:
    if not path.endswith(SOURCE_SUFFIXES):
        raise ValueError(f"'{path}' must end in one of {', '.join(SOURCE_SUFFIXES)}")
    return check_path(path)


def _library(name: str) -> str:
    if name == "cudart_static":
        raise ValueError("the harness and a candidate must share one CUDA runtime")
    if not re.fullmatch(r"\w[\w+.-]*", name, re.ASCII) or re.search(r"\.(so|a)\b", name):
        raise ValueError(f"write '{name}' as it would follow -l, such as \"z\" for libz.so")
    return name


def _flags(flags: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(check_flag, joined(flags)))


def _text(value: object) -> object:
    if isinstance(value, str) and not value.isprintable():
        raise ValueError("it has a character that is not text")
    if isinstance(value, bool):
        return str(int(value))
    return str(value) if isinstance(value, int | float) else value


_Folder = Annotated[str, AfterValidator(_folder)]
Environment = dict[
    Annotated[str, AfterValidator(check_variable)], Annotated[str, BeforeValidator(_text)]
]


class Build(Table):
    sources: tuple[Annotated[str, AfterValidator(_source)], ...] = ()
    include: tuple[_Folder, ...] = ()
    defines: tuple[Annotated[str, AfterValidator(check_define)], ...] = ()
    flags: Annotated[tuple[str, ...], AfterValidator(_flags)] = ()
    libraries: tuple[Annotated[str, AfterValidator(_library)], ...] = ()
    library_folders: tuple[_Folder, ...] = ()

    @property
    def own_include(self) -> list[str]:
        return [folder for folder in self.include if not is_installed(folder)]

    @property
    def other_libraries(self) -> list[str]:
        """Those that the toolchain does not supply."""
        return [name for name in self.libraries if name.lower() not in (*CUBLAS, *_ALWAYS_LINKED)]


@dataclass(frozen=True)
class Arguments:
    """For a compiler that runs in a copy of the workload's files. They leave out the main source,
    and the CUDA runtime, NCCL, MPI and cuBLAS, which are the toolchain's to find."""

    sources: tuple[str, ...]
    preprocessor: tuple[str, ...]  # g++ takes these too
    options: tuple[str, ...]
    linker: tuple[str, ...]
    include_folders: tuple[Path, ...]  # outside the copy, so a sandbox must show them
    library_folders: tuple[Path, ...]  # the same, and needed again when the program runs

    @property
    def for_nvcc(self) -> tuple[str, ...]:
        return (*self.sources, *self.preprocessor, *self.options, *self.linker)

    @property
    def readable(self) -> list[Path]:
        """In a package store, a library is a link to somewhere else."""
        links = (path for folder in self.library_folders for path in folder.glob("lib*.so*"))
        return [*self.include_folders, *self.library_folders, *filter(Path.is_symlink, links)]


def compiler_arguments(build: Build, folder: Path, toolkit: Sequence[Path] = ()) -> Arguments:
    """`folder` is the workload's. `toolkit` has the library folders that the caller adds."""
    installed = {each: _found(each, folder) for each in build.include if is_installed(each)}
    libraries = tuple(_found(each, folder) for each in build.library_folders)
    macros = [flag for flag in build.flags if flag.startswith(("-D", "-U"))]
    return Arguments(
        sources=tuple(f"./{source}" for source in build.sources),
        preprocessor=(
            *(f"-I{installed.get(each, f'./{each}')}" for each in build.include),
            *(f"-D{define}" for define in build.defines),
            *macros,
        ),
        options=tuple(flag for flag in build.flags if flag not in macros),
        linker=(
            *(f"-L{each}" for each in libraries),
            *(_link_flag(name, [*libraries, *toolkit]) for name in build.other_libraries),
        ),
        include_folders=tuple(installed.values()),
        library_folders=libraries,
    )


def stamp_of(paths: Sequence[Path]) -> str:
    """For a cache's key: it changes when a header or library that is installed there does."""
    files = (file for path in paths for file in (path, *path.rglob("*")))
    found = {
        str(file): file.stat() for file in files if _BUILT_FROM.search(file.name) and file.is_file()
    }
    stamps = sorted((name, each.st_size, each.st_mtime_ns) for name, each in found.items())
    return hashlib.sha256(repr(stamps).encode()).hexdigest()


def _found(name: str, folder: Path) -> Path:
    path = folder / os.path.expanduser(os.path.expandvars(name))  # noqa: PTH111 (pathlib may raise)
    where = f"{folder / 'workload.toml'}: [build] names"
    if unset := re.search(r"\$\{?(\w+)", os.path.expandvars(name)):
        raise InputError(f"{where} ${unset[1]}, which is not set", "Set it, or write the path.")
    if not path.is_dir():
        raise InputError(f"{where} {path}, which is not a folder", "Correct it, or install it.")
    try:
        return Path(check_path(str(path.resolve())))
    except ValueError as error:
        raise InputError(f"{where} a folder, but {error}", "Rename the folder.") from None


def _link_flag(name: str, folders: Sequence[Path]) -> str:
    """A wheel has only libname.so.1, which -lname does not find."""
    for folder in folders:
        if any((folder / f"lib{name}{suffix}").exists() for suffix in (".so", ".a")):
            break
        if versions := sorted(folder.glob(f"lib{name}.so.*")):
            return f"-l:{versions[0].name}"
    return f"-l{name}"
