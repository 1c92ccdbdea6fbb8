"""Space that an engine sets aside, so that on a full disk it can store what it has and pause."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from engine.limits import MIB
from engine.storage import disk_remedy, has_room

_NAME = "reserve"
_BYTES = 8 * MIB  # more than a result or a reply takes, with its commit


@contextmanager
def reserving(store: Path) -> Iterator[None]:
    path = store.with_name(_NAME)
    try:
        with path.open("ab") as file:
            try:
                os.posix_fallocate(file.fileno(), 0, _BYTES)
            except OSError as error:
                if disk_remedy(error):  # else the file system cannot do it, and we go without
                    raise OSError(error.errno, error.strerror, str(path.parent)) from None
        yield
    finally:
        with suppress(OSError):
            path.unlink()


def spend_if_short(store: Path) -> bool:
    """True for the one writer that has found the disk nearly full, and freed the reserve."""
    with suppress(OSError):
        if not has_room(store.parent, _BYTES):
            store.with_name(_NAME).unlink()
            return True
    return False
