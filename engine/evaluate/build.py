"""Compiles in parallel, and caches by content."""

import hashlib
import os
import re
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from engine.confine import sight
from engine.confine.leftovers import move_left
from engine.confine.process import Processes, spare_cores
from engine.confine.sandbox import Box, toolchain_remedy
from engine.errors import MachineError
from engine.evaluate.claims import claiming
from engine.evaluate.results import Finding, RejectedError
from engine.machine.toolchain import Library, Toolchain
from engine.resources import NATIVE
from engine.standalone.mpi import Mpi
from engine.workload.blocks import encode
from engine.workload.build import stamp_of
from engine.workload.load import Workload
from engine.writing import write_files

_MOST_BUILDS = 16
_TIMEOUT_SECONDS = 600
_ERROR = re.compile(
    r"(.+?)[(:](\d{1,9}+)[\d):]{0,12}+ (?:fatal |catastrophic )?error\b.{0,40}?: (.*)"
)
_LONGEST_ERROR = 2000  # characters; a template's may have no end, and the log has the rest
_ENTRY = "cuco_create"
_INTERFACE = ".cuco-include"
_SHIM = ".cuco-shim.cpp"
_SHARED_LIBRARY = ("-shared", "-Xcompiler=-fPIC", "-Xlinker=--no-undefined")
_CANARY = b'#include "cuco.h"\n#include <nccl_device.h>\n__global__ void canary() {}\n'


@dataclass(frozen=True)
class _Job:
    files: dict[str, bytes]
    sources: tuple[str, ...]
    flags: tuple[str, ...]
    libraries: tuple[Library, ...] = ()
    readable: tuple[Path, ...] = ()  # a workload's installed headers and libraries


def default_cache() -> Path:
    """For use outside a repository."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cuco")


class Builder:
    def __init__(self, toolchain: Toolchain, arch: str, folder: Path) -> None:
        self.toolchain = toolchain
        self._arch = arch
        self._folder = folder.resolve()
        self._pool = ThreadPoolExecutor(max(2, min(len(spare_cores()), _MOST_BUILDS)))
        self._started: dict[str, Future[Path]] = {}
        self._stamps: dict[tuple[Path, ...], str] = {}
        self._processes = Processes()
        self._folder.mkdir(parents=True, exist_ok=True)

    def candidate(self, workload: Workload, source: str) -> Future[Path]:
        """The future raises RejectedError if the source is at fault, else MachineError."""
        files = workload.files | {workload.spec.source: encode(source)}
        libraries = (self.toolchain.cublas,) if workload.spec.uses_cublas else ()
        own = workload.arguments([self.toolchain.cudart.binary.parent])
        sources = (f"./{workload.spec.source}",)
        # It would apply to every source, and a C file must stay one.
        language = () if workload.spec.source.endswith(".cu") else ("-x=cu",)
        flags = (*own.for_nvcc, *language, *_SHARED_LIBRARY, f"-Xlinker=--require-defined={_ENTRY}")
        return self._start(_Job(files, sources, flags, libraries, tuple(own.readable)), ours=False)

    def program(self, workload: Workload, source: str, mpi: Mpi) -> Future[Path]:
        """As `candidate`, for a source with its own main."""
        shim = _native("standalone")["shim.cpp"]
        files = workload.files | {workload.spec.source: encode(source), _SHIM: shim}
        libraries = (self.toolchain.cublas,) if workload.spec.uses_cublas else ()
        own = workload.arguments([self.toolchain.cudart.binary.parent])
        language = () if workload.spec.source.endswith(".cu") else ("-x=cu",)
        names = [each.decode() for each in re.findall(rb"WRAP\((cuda\w+)\)", shim)]
        wraps = (f"-Xlinker=--wrap={name}{release}" for name in names for release in ("", "_v2"))
        flags = (_SHIM, *own.for_nvcc, *language, *wraps, *mpi.flags)
        readable = (*own.readable, *mpi.folders("-I"), *mpi.folders("-L"))
        job = _Job(files, (f"./{workload.spec.source}",), flags, libraries, readable)
        return self._start(job, ours=False)

    def harness(self) -> Future[Path]:
        # Exports the calls that it stands in for: see interpose.h.
        patterns = ("__cudaLaunch*", "cuda[EGLMS]*", "nccl*", "cublas*")
        exports = (f"-Xlinker=--export-dynamic-symbol={each}" for each in patterns)
        flags = (*exports, "--threads=6", "-ldl", "-lpthread")
        return self._start(_native_job("harness", flags), ours=True)

    def plugin(self) -> Future[Path]:
        # NCCL unloads plugins with their last communicator, but the ports' streams must live on.
        flags = (*_SHARED_LIBRARY, "-Xlinker=-znodelete", "-lpthread", "-ldl")
        return self._start(_native_job("loopback", flags), ours=True)

    def close(self) -> None:
        self._processes.close()
        self._pool.shutdown(cancel_futures=True)

    def _start(self, job: _Job, ours: bool) -> Future[Path]:
        identity = repr((self.toolchain, self._command(job), _files(job), self._stamp(job)))
        key = hashlib.sha256(identity.encode()).hexdigest()[:32]
        if key not in self._started and (self._folder / key).exists():
            self._started[key] = Future()  # it need not queue behind builds
            self._started[key].set_result(self._folder / key)
        elif key not in self._started:
            self._started[key] = self._pool.submit(self._build, job, self._folder / key, ours)
        return self._started[key]

    def _stamp(self, job: _Job) -> str:
        if job.readable not in self._stamps:
            self._stamps[job.readable] = stamp_of(job.readable)
        return self._stamps[job.readable]

    def _build(self, job: _Job, product: Path, ours: bool) -> Path:
        with claiming(product, self._processes.is_closed):
            if product.exists() or (log := self._compile(job, product)) is None:
                return product
        # Only if the same tools build a program known to be good is the source to blame.
        canary = _Job({"canary.cu": _CANARY}, ("canary.cu",), _SHARED_LIBRARY, job.libraries)
        if ours or self._compile(canary, self._folder / "canary") is not None:
            cause = f"the toolchain ({self.toolchain}) cannot build for {self._arch}"
            raise MachineError(cause, toolchain_remedy(), log)
        raise RejectedError(first_error(log, job.sources[0]), log)

    def _compile(self, job: _Job, product: Path) -> str | None:
        """The log if it failed. The product appears by a rename, so never half written."""
        with tempfile.TemporaryDirectory(dir=self._folder, prefix="building-") as temporary:
            folder = Path(temporary)
            write_files(folder, _files(job))
            box = Box(folder, [*sight.for_nvcc(self.toolchain), *job.readable])
            log = self._processes.compile("nvcc", self._command(job), folder, box, _TIMEOUT_SECONDS)
            if log is None:
                move_left(folder / ".product", product)
            return log

    def _command(self, job: _Job) -> list[str]:
        tools = self.toolchain
        libraries = (tools.nccl, tools.cudart, *job.libraries)
        # A wheel's folder may hold another release's runtime headers, so it comes after nvcc's.
        includes = [f"-isystem={each.header.parent}" for each in job.libraries]
        return [
            str(tools.nvcc.path),
            *("-std=c++20", "-O2", "--expt-relaxed-constexpr", "-cudart=none"),
            f"-gencode=arch={self._arch.replace('sm', 'compute')},code={self._arch}",
            *(f"-I{folder}" for folder in (_INTERFACE, tools.nccl.header.parent)),
            *(each for each in includes if each != "-isystem=/usr/include"),
            *job.sources,
            *job.flags,
            *(flag for each in libraries for flag in each.link_flags()),
            *("-o", ".product"),
        ]


def first_error(log: str, source: str) -> Finding:
    """A line number is given only when it is one of the source's own."""
    for text in (line[:_LONGEST_ERROR] for line in log.splitlines()):
        if match := _ERROR.match(text):
            own = Path(match[1]) == Path(source)
            return Finding("build", match[3] if own else text, int(match[2]) if own else None)
    if f"required symbol `{_ENTRY}'" in log:
        return Finding("build", "the source has no CUCO_WORKLOAD(State, Schedule) line")
    lines = log.strip().splitlines()
    hints = [text for text in lines if re.search("undefined reference|cannot find -l|error", text)]
    return Finding("build", (hints or lines)[0][:_LONGEST_ERROR].strip())


@cache
def _native(folder: str) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in sorted((NATIVE / folder).iterdir())}


def _native_job(folder: str, flags: tuple[str, ...]) -> _Job:
    sources = tuple(name for name in _native(folder) if not name.endswith(".h"))
    return _Job(_native(folder), sources, flags)


def _files(job: _Job) -> dict[str, bytes]:
    return job.files | {f"{_INTERFACE}/{name}": data for name, data in _native("include").items()}
