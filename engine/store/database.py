"""A store's SQLite file, at the current schema."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from engine.errors import InputError, damaged_store, store_error
from engine.storage import disk_remedy
from engine.store.migrations import LEDGER, MIGRATIONS

_PATIENCE = 30  # seconds, for another writer
_WRITES = "BEGIN IMMEDIATE", "INSERT", "UPDATE", "DELETE"
_NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "fuse", "9p")


class Database:
    """Any thread may use it, but only one at a time."""

    def __init__(self, path: Path, before_write: Callable[[], None] = lambda: None) -> None:
        self._path, self._before_write, self._is_frozen = path, before_write, False
        self.rollbacks = 0  # of those that took something back
        try:
            self._connection = self._open()
            self._migrate(path)
        except sqlite3.DatabaseError as error:
            raise store_error(error, path) from None

    def close(self) -> None:
        self._connection.close()

    def execute(self, sql: str, *values: object) -> sqlite3.Cursor:
        if not self._connection.in_transaction and sql.startswith(_WRITES):
            self._thaw()
            self._before_write()
        try:
            return self._connection.execute(sql, [_storable(each) for each in values])
        except sqlite3.DatabaseError as error:
            error.add_note(str(self._path))  # for a message that names the store
            raise

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        row = self.execute(sql, *values).fetchone()
        return row and row[0]

    def insert(self, table: str, row: Mapping[str, object]) -> int:
        sql = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        return self.execute(sql, *row.values()).lastrowid or 0

    def update(self, table: str, number: int, row: Mapping[str, object]) -> None:
        changes = ", ".join(f"{name} = ?" for name in row)
        self.execute(f"UPDATE {table} SET {changes} WHERE rowid = ?", *row.values(), number)

    @contextmanager
    def transaction(self, mode: str = "IMMEDIATE") -> Iterator[None]:
        """What is read within it stays true until it ends. An inner one can fail alone."""
        is_inner = self._connection.in_transaction
        self.execute("SAVEPOINT part" if is_inner else f"BEGIN {mode}")
        changes = self._connection.total_changes
        try:
            yield
            self.execute("RELEASE part" if is_inner else "COMMIT")
        except BaseException:
            self.rollbacks += self._connection.total_changes != changes
            if self._connection.in_transaction:
                for sql in ("ROLLBACK TO part", "RELEASE part") if is_inner else ("ROLLBACK",):
                    self.execute(sql)
            raise

    def comes_free(self, seconds: float) -> bool:
        """Whether whoever is writing stops within that time."""
        self.execute(f"PRAGMA busy_timeout = {round(1000 * seconds)}")
        try:
            with self.transaction():
                return True
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            return False
        finally:
            self.execute(f"PRAGMA busy_timeout = {1000 * _PATIENCE}")

    def version(self) -> int:
        """Changes when another connection commits."""
        with suppress(sqlite3.OperationalError):
            self._thaw()
        return -1 if self._is_frozen else int(self.value("PRAGMA data_version"))

    def check(self) -> None:
        """Reads every page, so that nothing is built on a damaged file."""
        try:
            verdict = self.value("PRAGMA quick_check(1)")
        except sqlite3.DatabaseError as error:
            raise store_error(error, self._path) from None
        if verdict != "ok":
            raise damaged_store(verdict.splitlines()[-1], self._path)

    def _open(self) -> sqlite3.Connection:
        """Even a reader needs files beside the store, which a full or read-only disk refuses. If
        no log lies there, no one is writing, and it can be read as a file that never changes."""
        try:
            return _connect(self._path)
        except sqlite3.OperationalError as error:
            log = self._path.with_name(f"{self._path.name}-wal")
            if not disk_remedy(error) or _size(log) or not _size(self._path):
                raise
        self._is_frozen = True
        return _connect(self._path, "?immutable=1")

    def _thaw(self) -> None:
        """Raises what is wrong with the disk, if it still is."""
        if self._is_frozen:
            frozen, self._connection = self._connection, _connect(self._path)
            self._is_frozen = False
            frozen.close()

    def _migrate(self, path: Path) -> None:
        applied = self._applied()
        if applied - MIGRATIONS.keys():
            raise InputError(f"{path} was written by a newer cuco", "Upgrade cuco-tui to open it.")
        if applied != MIGRATIONS.keys():
            with self.transaction():  # another process may be opening it too
                self._apply_the_rest()

    def _applied(self) -> set[str]:
        is_known = self.value("SELECT 1 FROM sqlite_master WHERE name = '_sqlite_migrations'")
        rows = self.execute("SELECT name FROM _sqlite_migrations") if is_known else ()
        return {name for (name,) in rows}

    def _apply_the_rest(self) -> None:
        self.execute(LEDGER)
        applied, now = self._applied(), str(datetime.now(UTC))
        for name in (name for name in MIGRATIONS if name not in applied):
            for statement in MIGRATIONS[name]:
                self.execute(statement)
            row = {"migration_set": "cuco", "name": name, "applied_at": now}
            self.insert("_sqlite_migrations", row)


def _connect(path: Path, options: str = "") -> sqlite3.Connection:
    is_new, name = not path.exists(), path.absolute().as_uri() + options
    connection = sqlite3.connect(
        name, timeout=_PATIENCE, isolation_level=None, check_same_thread=False, uri=True
    )
    try:
        if is_new and not is_remote(path.parent):
            connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA schema_version").fetchall()  # only now is the file opened
    except BaseException:
        connection.close()
        raise
    connection.row_factory = sqlite3.Row
    return connection


def _size(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_size
    return 0


def _storable(value: object) -> object:
    """SQLite refuses the stand-ins for bytes that were not UTF-8."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def is_remote(folder: Path) -> bool:
    return on_network(folder, Path("/proc/mounts").read_text())


def on_network(folder: Path, mounts: str) -> bool:
    """Other hosts share neither the memory of a write-ahead log nor inotify's events."""
    rows = [line.split() for line in mounts.splitlines()]
    kinds = {Path(row[1].replace(r"\040", " ")): row[2] for row in rows}
    nearest = next((kinds[each] for each in (folder, *folder.parents) if each in kinds), "")
    return nearest.startswith(_NETWORK_FILE_SYSTEMS)
