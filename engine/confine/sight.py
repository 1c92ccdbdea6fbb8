"""What the tools need to read, wherever they are installed, and what is private."""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from engine.machine.toolchain import Compiler, Library, Toolchain

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib64", "/nix/store", "/gnu/store"),
    *("/etc/ld.so.cache", "/etc/alternatives", "/etc/nvcc.profile"),
)
_GPU_SETTINGS = ("/etc/nccl.conf", "/etc/libibverbs.d", "/etc/nvidia", "/etc/passwd", "/etc/hosts")
_PROGRAMS = ("g++", "gcc", "ccache", "as", "ld", "nm", "addr2line")
# Never the whole of a prefix, which may be a home, ~/.local or a project's environment.
_PARTS_OF_A_PREFIX = ("bin", "include", "lib", "lib64", "libexec", "nvvm", "targets", "*-linux*")


def system() -> list[Path]:
    return [*map(Path, _SYSTEM), *_folders(os.environ.get("CUCO_SANDBOX_READ", ""))]


def private() -> list[Path]:
    """Out of sight even when they lie in a folder that is shown, as /usr/src/app does."""
    found = [_home()]
    with suppress(OSError):
        here = Path.cwd()
        if root := next((p for p in (here, *here.parents) if (p / ".git").exists()), None):
            found += [root, root / ".git", root / ".cuco"]
    return found


def without_home(paths: Iterable[Path]) -> list[Path]:
    """A search path may well name the home, or the root."""
    too_wide = {_identity(_home()), _identity(Path("/"))} - {None}
    return [path for path in paths if _identity(path) not in too_wide]


def dot_files(folder: Path) -> list[Path]:
    return [path for path in folder.glob(".*") if not path.is_symlink()]


def for_host_compiler(compiler: Compiler) -> list[Path]:
    return [*_host_tools(compiler.path, os.environ.get("PATH", "")), *libraries(os.environ)]


def for_nvcc(tools: Toolchain) -> list[Path]:
    found = [*_nvcc(tools.nvcc), *for_host_compiler(tools.host_compiler)]
    return found + [p for each in (tools.cudart, tools.nccl, tools.cublas) for p in _library(each)]


def for_worker(harness: Path, env: Mapping[str, str]) -> list[Path]:
    """The driver, the libraries, and the plugins and files that NCCL's settings name."""
    found = [harness, *_needed_by(harness), *map(Path, _GPU_SETTINGS), *_loaders_folders()]
    for folder in libraries({**os.environ, **env}):
        # In a view or a package store, these are links to somewhere else.
        found += [folder, *folder.glob("libcu*.so*"), *folder.glob("libnccl*.so*")]
    named = (value for name, value in env.items() if name.startswith("NCCL_"))
    return found + files_named(named)


def files_named(words: Iterable[str]) -> list[Path]:
    return [Path(word) for word in words if word.startswith("/") and os.path.isfile(word)]  # noqa: PTH113


def libraries(env: Mapping[str, str]) -> list[Path]:
    return _folders(env.get("LD_LIBRARY_PATH", ""))


@cache
def _nvcc(nvcc: Compiler) -> list[Path]:
    """A wrapper may call the real one by way of links."""
    story = _output(nvcc.path, "--dryrun", "-E", "-x", "cu", os.devnull)
    return [nvcc.path, *map(Path, re.findall(r"#\$ _HERE_=(/.+)", story)), *_parts(nvcc.root)]


@cache
def _host_tools(compiler: Path, search_path: str) -> list[Path]:
    """What is on the PATH may be a wrapper, which looks for the next of its name. So only the
    compiler knows where it is installed."""
    folders = _folders(search_path)
    found = [path for f in folders for name in _PROGRAMS if os.path.isfile(path := f / name)]  # noqa: PTH113
    story = _output(compiler, "-v", "-E", "-x", "c++", os.devnull)
    found += map(Path, re.findall(r"^(?:COLLECT_GCC=| )(/.+?)(?: -E |$)", story, re.MULTILINE))
    for installed in re.findall(r"^install: (/.+)", _output(compiler, "-print-search-dirs"), re.M):
        found += _parts(Path(os.path.normpath(f"{installed}/../../../..")))
    programs = {path.resolve() for path in found if path.is_file()}
    # Leaving out what the system's folders already show saves time at every start.
    return [
        path for path in dict.fromkeys([*found, *_needed_by(*programs)]) if not _is_system(path)
    ]


@cache
def _needed_by(*programs: Path) -> list[Path]:
    """Never ask this of a candidate. Conda and Spack link to libraries outside any search path."""
    names = re.findall(r"(?:=> |^\t)(/.+) \(0x", _output("ldd", *programs), re.MULTILINE)
    return list(map(Path, names))


def _is_system(path: Path) -> bool:
    is_shown = all(str(p).startswith(("/usr/", "/lib/", "/bin/")) for p in (path, path.resolve()))
    return is_shown and not any(path.resolve().is_relative_to(each) for each in private())


@cache
def _loaders_folders() -> list[Path]:
    with suppress(OSError):
        names = re.findall(rb"\0(/[!-~]+)/lib[^/\0]+(?=\0)", Path("/etc/ld.so.cache").read_bytes())
        return [Path(os.fsdecode(name)) for name in sorted(set(names))]
    return []


def _library(library: Library) -> list[Path]:
    companions = [library.binary.with_name(name) for name in library.companions]
    files = (library.header, library.binary, *companions)
    return [path for file in files for path in (file, file.parent, file.resolve().parent)]


def _parts(prefix: Path) -> list[Path]:
    return [path for pattern in _PARTS_OF_A_PREFIX for path in prefix.glob(pattern)]


def _identity(path: Path) -> tuple[int, int] | None:
    """It takes one system call, where following a path's links takes one for each part."""
    with suppress(OSError):
        found = path.stat()
        return found.st_dev, found.st_ino
    return None


def _home() -> Path:
    return Path(os.path.realpath(os.path.expanduser("~")))  # noqa: PTH111 (pathlib may raise)


def _folders(search_path: str) -> list[Path]:
    return [Path(each) for each in search_path.split(":") if each.startswith("/")]


def _output(*command: str | Path) -> str:
    env = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
    with suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(
            command, env=env | {"CCACHE_DISABLE": "1"}, capture_output=True, timeout=60
        )
        return os.fsdecode(done.stdout + done.stderr)
    return ""
