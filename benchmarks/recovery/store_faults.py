"""Stores that are damaged, or that a newer version wrote."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from random import Random

from benchmarks.recovery.steps import REFUSED, require_whole, start_and_pause
from benchmarks.recovery.trial import Trial, require


def _overwrite(path: Path, offset: int, size: int) -> None:
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(Random(offset).randbytes(size))


def _change(sql: str, path: Path) -> None:
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(sql)


def _corrupt_page(table: str, path: Path) -> None:
    with closing(sqlite3.connect(path)) as db:
        sql = "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = ?"
        page, size = db.execute(sql, [table]).fetchone()
    _overwrite(path, (page - 1) * size, size)


def _store_is(damage: Callable[[Path], None], remedy: str, trial: Trial) -> None:
    """It is left as it is, other sessions work, and one of them can start from its best."""
    start_and_pause(trial)
    trial.cuco("run", "moe", "--session", "other", "--candidates", 1, "--headless").ends(0)
    sound, tips = trial.store_path.read_bytes(), trial.git("for-each-ref", "refs/heads/cuco/s")
    damage(trial.store_path)
    damaged = trial.store_path.read_bytes()
    trial.cuco("resume", "--headless", "--session", "s").ends(REFUSED, "store.db", remedy)
    trial.cuco("sessions").ends(0, "other")
    for reader in (trial.cuco(name, "--session", "s") for name in ("status", "list", "log")):
        reader.ends(reader.code and REFUSED)
    third = "run", "moe", "--session", "third", "--candidates", 1, "--headless"
    trial.cuco(*third, *trial.model.flags).ends(0)  # it looks for a summary in the others
    trial.cuco("seed", "cuco/s/best").ends(0)
    require(trial.store_path.read_bytes() == damaged, "the store was written to")
    require(trial.git("for-each-ref", "refs/heads/cuco/s") == tips, "its branches have moved")
    trial.store_path.write_bytes(sound)
    trial.cuco("resume", "--headless", "--session", "s").ends(0)
    require_whole(trial)


_COPY, _UPGRADE = "Restore", "pgrade"
_DAMAGE: dict[str, tuple[Callable[[Path], None], str]] = {
    "truncated": (lambda path: os.truncate(path, path.stat().st_size // 2), _COPY),
    "emptied": (lambda path: os.truncate(path, 0), _COPY),
    "garbage header": (lambda path: _overwrite(path, 0, 100), _COPY),
    **{
        f"corrupt page of {table}": (partial(_corrupt_page, table), _COPY)
        for table in ("session", "candidates", "texts", "summaries")
    },
    "newer schema": (
        partial(_change, "INSERT INTO _sqlite_migrations VALUES (NULL, 'cuco', '999_next', '')"),
        _UPGRADE,
    ),
    "newer setting": (
        partial(_change, "UPDATE session SET setup = json_set(setup, '$.config.search.next', 1)"),
        _UPGRADE,
    ),
}


STORE_FAULTS: dict[str, Callable[[Trial], None]] = {
    f"store: {name}": partial(_store_is, *how) for name, how in _DAMAGE.items()
}
