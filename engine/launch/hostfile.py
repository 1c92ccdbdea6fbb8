"""Reads a hostfile in Open MPI's form or MPICH's."""

import re
from collections import Counter
from pathlib import Path

from engine.errors import InputError
from engine.limits import MAX_SETTINGS_BYTES
from engine.tomlfile import read_bytes

_LINE = re.compile(
    r"(?P<host>\w[\w.@-]*)(?::(?P<count>\d{1,4})|\s+slots\s*=\s*(?P<slots>\d{1,4}))?"
    r"(?:\s+max[-_]slots\s*=\s*\d+)?",
    re.ASCII | re.IGNORECASE,
)
_FORM = (
    "Write a line for each host, such as `node1 slots=8` or `node1:8`, with a slot for each GPU."
)


def read_hostfile(path: Path) -> dict[str, int]:
    """Each host's slots, in the file's order. A bare name is one slot, and repeats add up."""
    slots = Counter[str]()
    lines = read_bytes(path, MAX_SETTINGS_BYTES).decode("utf-8-sig", errors="replace").splitlines()
    for number, line in enumerate(lines, 1):
        if not (text := line.partition("#")[0].strip()):
            continue
        found = _LINE.fullmatch(text)
        if not found or not (count := int(found["count"] or found["slots"] or 1)):
            raise InputError(f"{path}:{number}: {text[:80]!r} is not a host and its slots", _FORM)
        slots[found["host"]] += count
    if not slots:
        raise InputError(f"{path} names no host", _FORM)
    return slots
