"""Handles files in a folder that a candidate could write, once it has ended."""

import os
import stat
from pathlib import Path

from engine.confine.limits import MB
from engine.evaluate.results import Finding, RejectedError


def read_left(path: Path, megabytes: int) -> bytes:
    """Empty if there is no such file. Raises RejectedError if it is anything but a plain one."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY)
    except FileNotFoundError:
        return b""
    except OSError:
        raise _replaced(path) from None
    try:
        found = os.fstat(descriptor)
        if not stat.S_ISREG(found.st_mode):
            raise _replaced(path)
        if found.st_size > megabytes * MB:
            raise RejectedError(Finding("output", f"its {path.name} is over {megabytes} MB"))
        with os.fdopen(descriptor, "rb", closefd=False) as file:
            return file.read(found.st_size)
    finally:
        os.close(descriptor)


def move_left(path: Path, to: Path) -> None:
    """A link in the cache would be followed later, outside the sandbox."""
    if not stat.S_ISREG(path.lstat().st_mode):
        raise _replaced(path)
    path.rename(to)


def write_new(path: Path, data: bytes) -> None:
    """Never through a link that was left under that name."""
    try:
        with path.open("xb") as file:
            file.write(data)
    except FileExistsError:
        raise _replaced(path) from None


def _replaced(path: Path) -> RejectedError:
    return RejectedError(Finding("protocol", f"it replaces {path.name} with what is no plain file"))
