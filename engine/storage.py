"""Tells what is wrong with the disk from the errors of the system and of SQLite."""

import errno
import os
import sqlite3
import zlib
from pathlib import Path

from engine.limits import MIB

FREE_SPACE = "Free some space on that disk, or in your quota"

_MAKE_WRITABLE = "Make that folder and its files writable"
_ROOM_FOR_A_BUILD = 256 * MIB
_BY_ERRNO = {
    errno.ENOSPC: FREE_SPACE,
    errno.EDQUOT: FREE_SPACE,
    errno.EROFS: _MAKE_WRITABLE,
}
_BY_SQLITE_CODE = {
    sqlite3.SQLITE_FULL: FREE_SPACE,
    sqlite3.SQLITE_IOERR: f"{FREE_SPACE}, or check the disk",  # a quota is reported as this
    sqlite3.SQLITE_READONLY: _MAKE_WRITABLE,
    sqlite3.SQLITE_CANTOPEN: _MAKE_WRITABLE,
}


def disk_remedy(error: BaseException) -> str | None:
    """None unless the disk is full or read-only. It has no full stop."""
    if isinstance(error, OSError):
        text = str(error)  # one from a slot's process has its number only there
        return next((_BY_ERRNO[each] for each in _BY_ERRNO if f"[Errno {each}]" in text), None)
    return _BY_SQLITE_CODE.get(_sqlite_code(error))


def is_damage(error: BaseException) -> bool:
    codes = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB
    return isinstance(error, zlib.error) or _sqlite_code(error) in codes


def has_room(folder: Path, size: int) -> bool:
    disk = os.statvfs(folder)
    return not disk.f_blocks or disk.f_bavail * disk.f_frsize >= size  # some do not say


def check_compiler_had_room(log: str, *folders: Path) -> None:
    """Raises OSError if it failed for lack of space. A source can make it print anything, so the
    disk must bear that out."""
    for each in folders:
        if os.strerror(errno.ENOSPC) in log and not has_room(each, _ROOM_FOR_A_BUILD):
            raise _no_space(each)


def check_program_had_room(folder: Path) -> None:
    """Raises OSError if what it wrote there may be cut short, unless it filled the disk itself."""
    if not has_room(folder, MIB):
        written = sum(path.lstat().st_size for path in folder.rglob("*"))
        if written < _ROOM_FOR_A_BUILD:
            raise _no_space(folder.parent)


def _no_space(folder: Path) -> OSError:
    return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))


def _sqlite_code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
