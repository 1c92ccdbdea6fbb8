"""The emulator's runtime and precompiled header, built once for each compiler."""

import hashlib
import platform
import re
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from engine.confine import sight
from engine.confine.leftovers import read_left
from engine.confine.process import Processes
from engine.confine.sandbox import Box, toolchain_remedy
from engine.errors import MachineError
from engine.machine.toolchain import dotted, find_host_compiler
from engine.resources import NATIVE
from engine.storage import check_program_had_room

RUNTIME = NATIVE / "emulator/runtime"
HEADERS = (NATIVE / "emulator/include", NATIVE / "include")
PRELUDE = "cuco_prelude.h"

PROGRAM_FLAGS = (
    *("-std=c++20", "-O1", "-g1", "-fPIC", "-pipe", "-w", "-fpermissive", "-Wno-narrowing"),
    # The compiler then calls the runtime for each access; see runtime/hooks.cpp.
    "-fsanitize=thread",
    *("--param=tsan-distinguish-volatile=1", "--param=tsan-instrument-func-entry-exit=0"),
    *("-fno-builtin-memcpy", "-fno-builtin-memmove", "-fno-builtin-memset", "-U_FORTIFY_SOURCE"),
    # Moving a load out of a loop can make threads read what the source never has them read.
    "-fno-tree-loop-im",
    # Once a helper is inlined, as nvcc would have it, a finding can name the caller's line too.
    *("-fno-semantic-interposition", "-finline-functions", "--param=max-inline-insns-auto=60"),
    # Each rank has its own copy of every global, and __shared__ needs no constructor.
    *("-fno-gnu-unique", "-fno-extern-tls-init", "-mtls-dialect=gnu"),
    *("-D__CUDACC__", "-D__NVCC__", "-D__CUDA_ARCH__=900", "-D__CUDA_ARCH_LIST__=900"),
    *("-D__CUDACC_VER_MAJOR__=13", "-D__CUDACC_VER_MINOR__=0", "-D__CUDACC_VER_BUILD__=0"),
    *("-D__CUDACC_EXTENDED_LAMBDA__", "-D__CUDACC_RELAXED_CONSTEXPR__"),
    # --wrap cannot catch this one: libgcc has a __wrap_pthread_create of its own, for split stacks.
    "-Dpthread_create=cuco_start_thread",
    *(f"-isystem{folder}" for folder in HEADERS),
)
_RUNTIME_FLAGS = ("-std=c++20", "-pipe", "-w", *(f"-I{folder}" for folder in (RUNTIME, *HEADERS)))
# These run for every access, thread or element. The rest would only build more slowly.
_HOT = (
    r"hooks|memory|shadow|knowledge|actor|grid|groups|fiber|scheduler|atomics|blas_gemm|blas_matrix"
    r"|async_copies|warp_matrices|inputs"
)
_SECONDS = 600
_ANSWER_MEGABYTES = 64
_CANNOT_RUN = (126, 127)  # as a shell says it


class Toolkit:
    """Nothing is built until `folder` is first asked for."""

    def __init__(self, cache_folder: Path) -> None:
        self.compiler = find_host_compiler()
        self.processes = Processes()
        identity = repr((self.compiler, PROGRAM_FLAGS, _RUNTIME_FLAGS, _HOT, _source_digest()))
        digest = hashlib.sha256(identity.encode()).hexdigest()[:16]
        self._folder = cache_folder.resolve() / f"emulator-{digest}"

    def close(self) -> None:
        self.processes.close()

    @property
    def folder(self) -> Path:
        """It appears by a rename, so never half written."""
        if not self._folder.exists():
            require_platform()
            parent = self._folder.parent
            parent.mkdir(parents=True, exist_ok=True)
            with FileLock(parent / "emulator.lock"), TemporaryDirectory(dir=parent) as temporary:
                if not self._folder.exists():
                    _build(self, Path(temporary))
                    Path(temporary, "toolkit").rename(self._folder)
        return self._folder

    def box(self, folder: Path, readable: Sequence[Path], hidden: Sequence[Path] = ()) -> Box:
        """It shows the compiler and its libraries too."""
        return Box(folder, [*sight.for_host_compiler(self.compiler), *readable], hidden)

    def compile(
        self, arguments: Sequence[str | Path], box: Box, cwd: Path | None = None
    ) -> str | None:
        """The log if g++ failed."""
        command = [self.compiler.path, *arguments]
        return self.processes.compile("g++", command, cwd or box.folder, box, _SECONDS)

    def inspect(self, command: Sequence[str], binary: Path) -> str:
        """What a program of binutils prints about a candidate. A log would be cut short."""
        with TemporaryDirectory(prefix="cuco-") as temporary:
            box = self.box(Path(temporary), [binary])
            saving = ["/bin/sh", "-c", '"$@" >answer', "sh", *command]
            code, log = self.processes.run(saving, {}, box.folder, _SECONDS, box)
            check_program_had_room(box.folder)
            if code in _CANNOT_RUN:
                raise MachineError(f"{command[0]} does not run", toolchain_remedy(), log)
            return read_left(box.folder / "answer", _ANSWER_MEGABYTES).decode(errors="replace")

    def __str__(self) -> str:
        return f"g++ {dotted(self.compiler.version)}"


def require_platform() -> None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise MachineError(
            f"the emulator runs on x86-64 Linux, not {platform.machine()} {platform.system()}",
            "Use such a machine for the race check and the emulator target.",
        )


@cache
def wrapped_functions() -> list[str]:
    text = "".join(path.read_text() for path in sorted(RUNTIME.glob("*.cpp")))
    return sorted(set(re.findall(r"\b__wrap_(\w+)\(", text)))


@cache
def _source_digest() -> str:
    paths = sorted(
        path for root in (RUNTIME, *HEADERS) for path in root.rglob("*") if path.is_file()
    )
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def _build(toolkit: Toolkit, folder: Path) -> None:
    """Files are compiled in a few large units, since most of the time goes on standard headers."""
    (folder / "toolkit").mkdir()
    shutil.copy(HEADERS[0] / PRELUDE, folder / "toolkit")
    sources = sorted(RUNTIME.glob("*.cpp"))
    hot = [path for path in sources if re.fullmatch(_HOT, path.stem)]
    for name, paths in (("hot", hot), ("rest", [path for path in sources if path not in hot])):
        (folder / f"{name}.cpp").write_text("".join(f'#include "{p.name}"\n' for p in paths))

    def run(*arguments: str) -> None:
        if log := toolkit.compile(arguments, toolkit.box(folder, [RUNTIME, *HEADERS])):
            cause = f"{toolkit.compiler.path} cannot build the emulator"
            raise MachineError(cause, toolchain_remedy(), log)

    steps = [
        (*_RUNTIME_FLAGS, "-Og", "-c", "rest.cpp"),
        (*_RUNTIME_FLAGS, "-O2", "-c", "hot.cpp"),
        (*PROGRAM_FLAGS, "-x", "c++-header", f"toolkit/{PRELUDE}"),
    ]
    with ThreadPoolExecutor(len(steps)) as pool:
        list(pool.map(lambda step: run(*step), steps))
    run("hot.o", "rest.o", "-rdynamic", "-ldl", "-o", "toolkit/runtime")
