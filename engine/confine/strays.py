"""Finds the processes that descend from ours by a mark in their environment, and kills them.

Every engine has a guard that loads this, so it imports nothing else of ours.
"""

import os
import signal
from contextlib import suppress
from pathlib import Path

MARK = "CUCO_PROCESS_TREE"
# Begins the mark of everything that this process starts.
OWNER = os.urandom(8).hex()  # `secrets` would load OpenSSL into every guard


def kill_marked(prefix: str) -> None:
    mark, killed = f"{MARK}={prefix}".encode(), set[int]()
    while strays := _processes_with(mark) - killed:
        for pid in strays:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        killed |= strays


def _processes_with(mark: bytes) -> set[int]:
    found = set()
    for entry in Path("/proc").iterdir():
        with suppress(OSError):
            if entry.name.isdigit() and mark in (entry / "environ").read_bytes():
                found.add(int(entry.name))
    return found
