"""Finds nvcc, NCCL and cuBLAS, on the system or in NVIDIA's wheels."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from engine.errors import MachineError, VersionError

Version = tuple[int, ...]

OLDEST_NCCL = (2, 28, 9)
INSTALL_EXTRA = "Run `pip install 'cuco-tui[cuda]'`"
UPGRADE_NCCL = "Run `pip install --upgrade nvidia-nccl-cu13`, or set NCCL_HOME to a newer one."

_SYSTEM = (Path("/usr/local/cuda"), Path("/usr/local"), Path("/usr"))
_LIBRARY_FOLDERS = ("lib64", "lib", "lib/*-linux-gnu", "targets/*/lib")


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


@dataclass(frozen=True)
class Library:
    header: Path
    binary: Path
    version: Version
    companions: tuple[str, ...] = ()  # other libraries in its folder that belong to it

    def link_flags(self) -> list[str]:
        names = (self.binary.name, *self.companions)
        return [f"-L{self.binary.parent}", *(f"-l:{name}" for name in names)]


@dataclass(frozen=True)
class Compiler:
    path: Path
    version: Version
    root: Path


@dataclass(frozen=True)
class Toolchain:
    nvcc: Compiler
    host_compiler: Compiler
    cudart: Library
    nccl: Library
    cublas: Library

    def environment(self) -> dict[str, str]:
        """Makes a program load these libraries. The user's own path may hold the driver."""
        folders = [str(each.binary.parent) for each in (self.nccl, self.cudart, self.cublas)]
        folders += os.environ.get("LD_LIBRARY_PATH", "").split(":")
        return {"LD_LIBRARY_PATH": ":".join(dict.fromkeys(filter(None, folders)))}

    def __str__(self) -> str:
        nvcc, nccl, cublas = map(
            dotted, (self.nvcc.version, self.nccl.version, self.cublas.version)
        )
        return f"nvcc {nvcc}, NCCL {nccl}, cuBLAS {cublas}"


def find_toolchain() -> Toolchain:
    host_compiler = find_host_compiler()
    nvcc = find_nvcc()
    return Toolchain(nvcc, host_compiler, find_cudart(nvcc), find_nccl(), find_cublas(nvcc))


def find_host_compiler() -> Compiler:
    remedy = "Install g++ 11 or later, for example with `apt-get install g++`."
    if not (path := shutil.which("g++")):
        raise MachineError("g++ was not found", remedy)
    version = _version(r"^(\d+)\.(\d+)\.(\d+)", _ask(Path(path), "-dumpfullversion", remedy))
    if version < (11,):
        raise MachineError(f"{path} is version {dotted(version)}, which lacks C++20", remedy)
    return Compiler(Path(path), version, Path(path).parent.parent)


def find_nvcc() -> Compiler:
    remedy = f"{INSTALL_EXTRA}, or set CUDA_HOME to a CUDA toolkit."
    if home := _home("CUDA_HOME"):
        paths = [home / "bin/nvcc"]
    else:
        on_path = [Path(found)] if (found := shutil.which("nvcc")) else []
        paths = on_path + [root / "bin/nvcc" for root in (*_SYSTEM, *_wheels("cu1*"))]
    if not (path := next((each for each in paths if each.is_file()), None)):
        raise MachineError(f"nvcc was not found{_where('CUDA_HOME')}", remedy)
    version = _version(r"V(\d+)\.(\d+)\.(\d+)", _ask(path, "--version", remedy))
    if version < (12, 2):
        raise MachineError(
            f"{path} is version {dotted(version) or 'unknown'}; NCCL's device API needs 12.2",
            remedy,
        )
    # What is on the PATH is often a wrapper, so only nvcc itself knows where its toolkit is.
    top = re.search(r"#\$ TOP=(.+)", _ask(path, "--dryrun -E -x cu /dev/null", remedy))
    return Compiler(path, version, Path(top[1] if top else path.parent.parent).resolve())


def architectures(nvcc: Compiler) -> list[str]:
    return _ask(nvcc.path, "--list-gpu-code", "Run `cuco doctor`.").split()


def find_cudart(nvcc: Compiler) -> Library:
    found = _libraries([nvcc.root, *_SYSTEM], "cuda_runtime.h", f"libcudart.so.{nvcc.version[0]}")
    if not found:
        raise MachineError(
            f"the CUDA runtime of {nvcc.path} was not found", f"{INSTALL_EXTRA}, or reinstall CUDA."
        )
    return Library(*found[0], nvcc.version)


def find_nccl() -> Library:
    """NCCL_HOME's if that is set, else the newest."""
    home = _home("NCCL_HOME")
    found = _libraries([home] if home else [*_wheels("nccl"), *_SYSTEM], "nccl.h", "libnccl.so.2")
    if not found:
        raise MachineError(
            f"NCCL was not found{_where('NCCL_HOME')}",
            f"{INSTALL_EXTRA}, or set NCCL_HOME to a folder with include/nccl.h and "
            "lib/libnccl.so.2.",
        )
    nccl = max(
        (Library(*each, _macros(each[0], "NCCL_")) for each in found), key=lambda x: x.version
    )
    if nccl.version < OLDEST_NCCL:
        raise VersionError(
            f"{nccl.header} is NCCL {dotted(nccl.version)}, and the device API needs "
            f"{dotted(OLDEST_NCCL)} or later",
            UPGRADE_NCCL,
        )
    return nccl


def find_cublas(nvcc: Compiler) -> Library:
    home = _home("CUBLAS_HOME")
    roots = [home] if home else [nvcc.root, *_wheels("cu1*"), *_wheels("cublas"), *_SYSTEM]
    found = _libraries(roots, "cublas_api.h", f"libcublas.so.{nvcc.version[0]}")
    if not found:
        raise MachineError(
            f"cuBLAS for CUDA {nvcc.version[0]} was not found{_where('CUBLAS_HOME')}",
            f"{INSTALL_EXTRA}, or set CUBLAS_HOME.",
        )
    version = _macros(found[0][0], "CUBLAS_VER_")
    return Library(*found[0], version, (f"libcublasLt.so.{nvcc.version[0]}",))


def _home(variable: str) -> Path | None:
    return Path(os.environ[variable]).resolve() if os.environ.get(variable) else None


def _where(variable: str) -> str:
    return f" in {variable}={home}" if (home := _home(variable)) else ""


def _wheels(pattern: str) -> list[Path]:
    return [root for entry in sys.path if entry for root in Path(entry, "nvidia").glob(pattern)]


def _libraries(roots: Iterable[Path], header: str, binary: str) -> list[tuple[Path, Path]]:
    return [
        (root / "include" / header, path)
        for root in roots
        if (root / "include" / header).is_file()
        for folder in _LIBRARY_FOLDERS
        for path in root.glob(f"{folder}/{binary}")
    ]


def _macros(header: Path, prefix: str) -> Version:
    pattern = ".*?".join(rf"#define {prefix}{part} +(\d+)" for part in ("MAJOR", "MINOR", "PATCH"))
    return _version(pattern, header.read_text(errors="replace"))


def _version(pattern: str, text: str) -> Version:
    match = re.search(pattern, text, re.DOTALL)
    return tuple(map(int, match.groups())) if match else ()


def _ask(program: Path, arguments: str, remedy: str) -> str:
    try:
        done = subprocess.run(
            [program, *arguments.split()], capture_output=True, text=True, timeout=60, check=True
        )
    except (OSError, subprocess.SubprocessError) as error:
        detail = str(getattr(error, "stderr", None) or error)
        raise MachineError(f"{program} does not run", remedy, detail) from None
    return done.stdout + done.stderr
