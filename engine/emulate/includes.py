"""Which of the user's files a program may include."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from engine.workload.files import includes_of

_CODE = re.compile(r"\.(h|hh|hpp|hxx|cuh|inc|inl|ipp|tpp|tcc|def|c|cc|cpp|cxx|cu)$", re.IGNORECASE)


def include_folders(folder: Path, flags: Sequence[str]) -> list[Path]:
    return [folder, *(folder / flag[2:] for flag in flags if flag.startswith("-I"))]


def reached_from(source: Path, folders: Sequence[Path]) -> list[Path]:
    """The files of code that relative includes lead to, as in "../common/checks.h"."""
    found, read = [source], set()
    for path in found:  # it grows meanwhile
        if (place := (path.parent.resolve(), path.name)) in read:
            continue
        read.add(place)
        with suppress(OSError):
            for name in (name for name, _ in includes_of(path.read_bytes()) if name[0] != "/"):
                found += filter(_is_code, (each / name for each in (path.parent, *folders)))
    return list(dict.fromkeys(found))


def _is_code(path: Path) -> bool:
    return bool(_CODE.search(os.path.realpath(path))) and os.path.isfile(path)  # noqa: PTH113
