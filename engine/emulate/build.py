"""Compiles a program for the emulator, and caches it by content."""

import hashlib
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from engine.confine import sight
from engine.confine.leftovers import move_left, read_left, write_new
from engine.emulate.includes import include_folders, reached_from
from engine.emulate.rejection import rejection
from engine.emulate.rewrite import UnsupportedError, rewrite
from engine.emulate.toolkit import HEADERS, PRELUDE, PROGRAM_FLAGS, Toolkit, wrapped_functions
from engine.errors import MachineError
from engine.evaluate.claims import claiming
from engine.evaluate.results import Finding, RejectedError
from engine.resources import NATIVE
from engine.workload.blocks import decode, encode
from engine.workload.load import Workload
from engine.writing import write_files

_PROGRAMS_KEPT = 400
_TEXT_MEGABYTES = 64
_ENTRY_MISSING = {
    "main": "it has neither a main function nor a CUCO_WORKLOAD line",
    "cuco_create": "the source has no CUCO_WORKLOAD(State, Schedule) line",
}


@dataclass(frozen=True)
class Program:
    toolkit: Toolkit
    library: Path
    source: str  # its main file, as debugging information names it
    environment: Mapping[str, str] = field(default_factory=dict)
    unlinked: Sequence[str] = ()  # libraries of the workload's, which the emulator goes without


@dataclass(frozen=True)
class _Inputs:
    folder: Path
    source: str
    flags: Sequence[str]
    readable: Sequence[Path]
    hidden: Sequence[Path]
    other_sources: Sequence[str] = ()


def is_own_file(name: str) -> bool:
    """The program's, and neither the system's nor a stand-in."""
    foreign = (f"{NATIVE}/", "/usr/include/", "/usr/lib/gcc/", "<", "?")
    return not (name.startswith(foreign) or "/include/c++/" in name or name.endswith(PRELUDE))


def build_workload(toolkit: Toolkit, workload: Workload, source: str) -> Program:
    with tempfile.TemporaryDirectory(prefix="cuco-") as temporary:
        folder, spec, own = Path(temporary), workload.spec, workload.arguments()
        write_files(folder, workload.files | {spec.source: encode(source)})
        readable = [folder, *own.include_folders]
        hidden = [path for each in own.include_folders for path in sight.dot_files(each)]
        inputs = _Inputs(
            folder, f"./{spec.source}", own.preprocessor, readable, hidden, own.sources
        )
        program = _build(toolkit, inputs, "main" if spec.is_standalone else "cuco_create")
    return replace(program, environment=spec.environment, unlinked=spec.build.other_libraries)


def build_program(
    toolkit: Toolkit, folder: Path, source: str, entry: str, flags: Sequence[str] = ()
) -> Program:
    """`source` is relative to `folder`, where nothing is written. Raises RejectedError."""
    folders = include_folders(folder, flags)
    readable = [*folders, *reached_from(folder / source, folders)]
    hidden = [path for each in folders for path in sight.dot_files(each)]
    return _build(toolkit, _Inputs(folder, source, flags, readable, hidden), entry)


def _build(toolkit: Toolkit, inputs: _Inputs, entry: str) -> Program:
    with tempfile.TemporaryDirectory(dir=toolkit.folder, prefix="building-") as temporary:
        work = Path(temporary)
        sources = (inputs.source, *inputs.other_sources)
        texts = [_preprocess(toolkit, inputs, source, work) for source in sources]
        digest = hashlib.sha256(encode(entry + "\0".join(texts))).hexdigest()
        library = toolkit.folder / f"{digest[:32]}.so"
        try:
            os.utime(library)
        except FileNotFoundError:
            units = [
                work / f"unit{n}{'.i' if n and _is_c(each) else '.ii'}"
                for n, each in enumerate(sources)
            ]
            with claiming(library, toolkit.processes.is_closed):
                if not library.exists():
                    for text, unit in zip(texts, units, strict=True):
                        _compile(toolkit, text, inputs.source, unit)
                    objects = [unit.with_suffix(".o") for unit in units]
                    move_left(_link(toolkit, entry, objects), library)
            _prune(toolkit.folder)
    return Program(toolkit, library, inputs.source)


def _headers(toolkit: Toolkit) -> list[Path]:
    return [*HEADERS, toolkit.folder / PRELUDE, toolkit.folder / f"{PRELUDE}.gch"]


def _is_c(source: str) -> bool:
    return source.endswith(".c")


def _preprocess(toolkit: Toolkit, inputs: _Inputs, source: str, work: Path) -> str:
    command: list[str | Path] = [*PROGRAM_FLAGS, *inputs.flags, "-E"]
    command += ["-fpch-preprocess", "-ftrack-macro-expansion=0", "-fno-working-directory"]
    if source != inputs.source and _is_c(source):
        command += ["-x", "c", source]
    else:
        command += ["-include", toolkit.folder / PRELUDE, "-x", "c++", source]
    box = toolkit.box(work, [*_headers(toolkit), *inputs.readable], inputs.hidden)
    if log := toolkit.compile([*command, "-o", work / "raw.ii"], box, inputs.folder):
        raise rejection(log, inputs.source)
    return decode(read_left(work / "raw.ii", _TEXT_MEGABYTES))


def _compile(toolkit: Toolkit, text: str, source: str, unit: Path) -> None:
    is_c, work = unit.suffix == ".i", unit.parent
    try:
        write_new(unit, encode(text if is_c else rewrite(text, is_own_file)))
    except UnsupportedError as error:
        own = error.file == source
        where = "" if own else f" at {error.file}:{error.line}"
        message = f"{error.construct}{where} is not emulated"
        raise RejectedError(Finding("unsupported", message, error.line if own else None)) from None
    flags = [*PROGRAM_FLAGS, f"-fdebug-prefix-map={work}=.", "-fmax-errors=5"]
    flags += ["-x", "cpp-output"] if is_c else []
    if log := toolkit.compile([*flags, "-c", unit.name], toolkit.box(work, _headers(toolkit))):
        raise rejection(log, source)


def _link(toolkit: Toolkit, entry: str, objects: Sequence[Path]) -> Path:
    work = objects[0].parent
    # Unless it is told the format, nm loads every linker plugin, and LLVM's is slow to load.
    listing = ("nm", "--format=sysv", "--target=elf64-x86-64")
    table = "".join(toolkit.inspect([*listing, str(each)], each) for each in objects)
    rows = [
        [cell.strip() for cell in line.split("|")] for line in table.splitlines() if "|" in line
    ]
    if not any(row[0] == entry and row[2] == "T" for row in rows):
        raise RejectedError(Finding("build", _ENTRY_MISSING[entry]))
    # Every `extern __shared__` array starts where the static ones end.
    dynamic = sorted({row[0] for row in rows if row[2] == "U" and row[3] == "TLS"})
    labels = "".join(f".globl {name}\n.type {name}, @tls_object\n{name}:\n" for name in dynamic)
    ending = f'.section .tbss,"awT",@nobits\n.balign 128\n{labels}' if dynamic else ""
    write_new(work / "end.s", encode(f'{ending}.section .note.GNU-stack,"",@progbits\n'))
    wraps = [f"-Wl,--wrap={name}" for name in wrapped_functions()]
    flags = [
        "-shared",
        "-Wl,-Bsymbolic",
        *wraps,
        *(each.name for each in objects),
        "end.s",
        "-o",
        "program.so",
    ]
    if log := toolkit.compile(flags, toolkit.box(work, [])):
        if twice := re.search(r"multiple definition of [^;\n]+", log):
            raise RejectedError(Finding("build", twice[0]), log)
        raise MachineError("a program cannot be linked", "Check that the disk is not full.", log)
    return work / "program.so"


def _prune(folder: Path) -> None:
    with suppress(FileNotFoundError):  # another process is pruning
        for path in sorted(folder.glob("*.so"), key=os.path.getmtime)[:-_PROGRAMS_KEPT]:
            path.unlink()
