"""Limits on memory, output and files, which hold with or without bubblewrap.

Use is measured from outside. CUDA and the emulator both reserve far more address space than they
use, so the kernel's limits on memory do not suit them, and few users can make a control group.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from engine.evaluate.results import Finding

MB = 1 << 20
_PAGE = os.sysconf("SC_PAGE_SIZE")
_MOST_PROCESSES = 200
_MOST_FILES = 10_000
_KERNEL_LISTS_CHILDREN = Path(f"/proc/self/task/{os.getpid()}/children").exists()


@dataclass(frozen=True)
class Allowance:
    """In megabytes, for a program and all that it starts."""

    memory: int = 8192
    output: int = 64
    files: int = 1024


def half_the_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * _PAGE // 2 // MB


def excess(
    allowance: Allowance, pid: int | None, log: int, folder: Path, shared_memory: Path | None = None
) -> Finding | None:
    """The first limit that is passed. Once the program has ended it has no `pid`."""
    printed = os.fstat(log)
    if printed.st_size >= allowance.output * MB:
        return Finding("output", f"it prints over {allowance.output} MB")
    pids = _family(pid) if pid else []
    if len(pids) > _MOST_PROCESSES:
        return Finding("memory", f"it starts over {_MOST_PROCESSES} processes")
    # A file with no name is on the disk of temporary files, as the log is, or else in memory.
    nameless = {(each.st_dev, each.st_ino): each for one in pids for each in _nameless(one)}
    nameless.pop((printed.st_dev, printed.st_ino), None)
    disk = printed.st_dev
    sizes = _sizes(folder) + [_size(each) for each in nameless.values() if each.st_dev == disk]
    if len(sizes) > _MOST_FILES:
        return Finding("output", f"it makes over {_MOST_FILES} files")
    if sum(sizes) >= allowance.files * MB:
        return too_much_written(allowance)
    shared = sum(each.st_blocks * 512 for each in nameless.values() if each.st_dev != disk)
    shared += max(map(_own_shared_memory, pids), default=0)
    shared += sum(_sizes(shared_memory)) if shared_memory else 0
    if max(sum(map(_resident, pids)), shared) > allowance.memory * MB:
        return Finding("memory", f"it uses over {allowance.memory} MB of memory")
    return None


def too_much_written(allowance: Allowance) -> Finding:
    return Finding("output", f"it writes over {allowance.files} MB of files")


def children(pid: int) -> list[int]:
    if not _KERNEL_LISTS_CHILDREN:
        others = (path for path in _listed("/proc") if path.name.isdigit())
        return [int(path.name) for path in others if f"\nPPid:\t{pid}\n" in _text(path / "status")]
    threads = _listed(f"/proc/{pid}/task")
    return [int(child) for thread in threads for child in _text(thread / "children").split()]


def _family(pid: int) -> list[int]:
    found = [pid]
    for parent in found:  # it grows meanwhile
        if len(found) <= _MOST_PROCESSES:
            found += children(parent)
    return found


def _resident(pid: int) -> int:
    pages = _text(Path(f"/proc/{pid}/statm")).split()
    return int(pages[1]) * _PAGE if pages else 0


def _nameless(pid: int) -> Iterator[os.stat_result]:
    for descriptor in _listed(f"/proc/{pid}/fd"):
        with suppress(OSError):
            if stat.S_ISREG((found := descriptor.stat()).st_mode) and not found.st_nlink:
                yield found


def _own_shared_memory(pid: int) -> int:
    """What is in its /dev/shm, if that is not the machine's."""
    theirs = Path(f"/proc/{pid}/root/dev/shm")
    with suppress(OSError):
        # In this order, because a sandbox that is starting still has the machine's.
        if theirs.stat().st_dev != Path("/dev/shm").stat().st_dev:
            use = os.statvfs(theirs)
            return (use.f_blocks - use.f_bfree) * use.f_frsize
    return 0


def _sizes(folder: Path) -> list[int]:
    """Of all that is in it, until there is too much to count. No link is followed."""
    sizes: list[int] = []
    folders = [str(folder)]
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                sizes.append(_size(entry.stat(follow_symlinks=False)))
                folders += [entry.path] if entry.is_dir(follow_symlinks=False) else []
                if len(sizes) > _MOST_FILES:
                    return sizes
    return sizes


def _size(file: os.stat_result) -> int:
    return max(file.st_size, file.st_blocks * 512)


def _listed(folder: str) -> list[Path]:
    try:
        return list(Path(folder).iterdir())
    except OSError:  # the process has ended
        return []


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
