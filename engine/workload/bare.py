"""A file that is a workload without a workload.toml: a program, or one with an evaluator."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from engine.tomlfile import read_bytes

Given = Mapping[str, Any]  # keys of workload.toml that the command line has set

PROGRAM_SUFFIXES = (".cu", ".cpp", ".cc")


def can_stand_alone(path: Path, given: Given) -> bool:
    if not path.is_file() or path.suffix == ".toml":
        return False
    if given.get("evaluator"):
        return True
    return path.suffix in PROGRAM_SUFFIXES and b"CUCO_WORKLOAD" not in read_bytes(path)
