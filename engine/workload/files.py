"""Which files belong to a workload: its sources, and the headers in its folder that they reach."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from engine.errors import InputError
from engine.tomlfile import read_bytes

MANIFEST = "workload.toml"
_INCLUDE = re.compile(
    rb'^(?:\xef\xbb\xbf)?[ \t]*#[ \t]*include[ \t]*(["<])([^">\n\0]+)[">]', re.MULTILINE
)


def inside(folder: Path, file: str, named_in: str = MANIFEST) -> str:
    """A link would be committed as a plain file, and the file that it names never changed."""
    normal = os.path.normpath(file)
    where = f"{folder / named_in}: '{file}'"
    if not normal.isprintable():
        raise InputError(f"{where} has a character that is not text", "Rename the file.")
    if Path(normal).is_absolute() or ".." in Path(normal).parts:
        raise InputError(
            f"{where} is outside the workload's folder",
            f"Move it into the folder, or move {MANIFEST} up to a folder that holds both.",
        )
    if (folder / normal).resolve() != folder / normal:
        raise InputError(f"{where} is reached by a symbolic link", "Put the file itself there.")
    return normal


def includes_of(data: bytes) -> Iterator[tuple[str, bool]]:
    """Each name, and whether it is in quotes."""
    return ((os.fsdecode(name), mark == b'"') for mark, name in _INCLUDE.findall(data))


def read_with_includes(
    folder: Path, file: str, include: Sequence[str], files: dict[str, bytes]
) -> None:
    """Adds to `files`. Headers are looked for as the compiler would, with `include` as its -I."""
    if file in files:
        return
    files[file] = read_bytes(folder / file)
    for name, is_quoted in includes_of(files[file]):
        places = [str(Path(file).parent), *include] if is_quoted else include
        paths = (str(Path(place, name)) for place in places)
        if found := next((path for path in paths if os.path.isfile(folder / path)), None):  # noqa: PTH113
            read_with_includes(folder, inside(folder, found, file), include, files)
