"""Kills a process at the Nth step of one kind. A timer would seldom hit any of them."""

import sqlite3
import subprocess
import sys
from collections.abc import Callable
from itertools import count
from typing import Any

from benchmarks.recovery.patching import around
from engine.history.history import History

STATEMENT = "before a write or commit in the store"
HANDOVER = "between the store's write and git's"
GIT_FILE = "at a file operation in .git"
GIT_PROGRAM = "with git itself, part of the way through a write"

Trap = tuple[str, int]

_FILE_EVENTS = {"open", "os.rename", "os.link", "os.mkdir", "os.remove", "os.chmod"}
_GIT_WRITERS = {"update-ref", "pack-objects"}
_GIT_BYTES = 20  # half of an object's name
_armed: dict[str, "count[int]"] = {}


def arm(kind: str, steps: int) -> None:
    _armed[kind] = count(steps - 1, -1)


def _is_due(kind: str) -> bool:
    return kind in _armed and next(_armed[kind]) == 0


def install(spring: Callable[[], None]) -> None:
    def step(kind: str, counts: bool = True) -> None:
        if counts and _is_due(kind):
            spring()

    def connect(real: Callable[..., sqlite3.Connection], *arguments: Any, **named: Any) -> Any:
        connection = real(*arguments, **named)
        reads = "SELECT", "PRAGMA"
        connection.set_trace_callback(
            lambda sql: step(STATEMENT, not sql.lstrip().startswith(reads))
        )
        return connection

    def start(real: Callable[..., None], popen: Any, command: Any, *rest: Any, **named: Any) -> Any:
        if _GIT_WRITERS.isdisjoint(map(str, command)) or not _is_due(GIT_PROGRAM):
            return real(popen, command, *rest, **named)
        # Git dies of the limit's signal, for which it has no handler that would clear up.
        real(popen, ["prlimit", "--core=0", f"--fsize={_GIT_BYTES}", *command], *rest, **named)
        popen.communicate()
        return spring()

    around(sqlite3, "connect", connect)
    around(subprocess.Popen, "__init__", start)
    around(History, "update", lambda update, history: step(HANDOVER) or update(history))
    sys.addaudithook(
        lambda event, about: step(GIT_FILE, event in _FILE_EVENTS and "/.git/" in str(about[0]))
    )
