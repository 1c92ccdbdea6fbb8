"""Reads the program that a person names: a source file, or a workload by name or folder."""

from dataclasses import dataclass
from pathlib import Path

from engine.errors import InputError
from engine.workload.blocks import check_source, read_source
from engine.workload.load import MANIFEST, load_workload, manifest_of


@dataclass(frozen=True)
class Program:
    path: Path
    source: str
    manifest: Path | None = None  # that describes it


def read_program(name: str, root: Path | None) -> Program:
    path = Path(name)
    if path.is_dir() or path.name == MANIFEST or not (path.suffix or path.exists()):
        workload = load_workload(name, root)
        return Program(workload.seed_path, workload.seed, workload.folder / MANIFEST)
    if "\0" in (source := read_source(path)):
        raise InputError(f"{path} is not text", "Name a CUDA source file, or a workload.")
    check_source(source, str(path))
    return Program(path, source, manifest_of(path))
