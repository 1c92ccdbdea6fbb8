"""A store's SQLite file, at the current schema."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from engine.errors import InputError, store_error
from engine.session.migrations import MIGRATIONS

_PATIENCE = 30  # seconds, for another writer
_NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "fuse", "9p")


class Database:
    """Any thread may use it, but only one at a time."""

    def __init__(self, path: Path) -> None:
        self.rollbacks = 0  # of those that took something back
        is_new = not path.exists()
        try:
            self._connection = sqlite3.connect(
                path, timeout=_PATIENCE, isolation_level=None, check_same_thread=False
            )
            if is_new and not is_remote(path.parent):
                self.execute("PRAGMA journal_mode = WAL")
            self.execute("PRAGMA foreign_keys = ON")
            self._migrate(path)
        except sqlite3.DatabaseError as error:
            raise store_error(error, path) from None
        self._connection.row_factory = sqlite3.Row

    def close(self) -> None:
        self._connection.close()

    def execute(self, sql: str, *values: object) -> sqlite3.Cursor:
        return self._connection.execute(sql, [_storable(each) for each in values])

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
        is_inner, changes = self._connection.in_transaction, self._connection.total_changes
        self.execute("SAVEPOINT part" if is_inner else f"BEGIN {mode}")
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
        return int(self.value("PRAGMA data_version"))

    def _migrate(self, path: Path) -> None:
        is_known = self.value("SELECT 1 FROM sqlite_master WHERE name = '_sqlite_migrations'")
        rows = self.execute("SELECT name FROM _sqlite_migrations") if is_known else ()
        applied = {name for (name,) in rows}
        if applied - MIGRATIONS.keys():
            raise InputError(f"{path} was written by a newer cuco", "Upgrade cuco-tui to open it.")
        if applied != MIGRATIONS.keys():
            self._apply_migrations()

    def _apply_migrations(self) -> None:
        import sqlite_utils  # here, because it would add a fifth of a second to every command

        migrations = sqlite_utils.Migrations("cuco")
        for name, statements in MIGRATIONS.items():

            @migrations(name=name)
            def run(db: sqlite_utils.Database, statements: list[str] = statements) -> None:
                for statement in statements:
                    db.execute(statement)

        with self.transaction():  # another process may be opening it too
            migrations.apply(sqlite_utils.Database(self._connection, execute_plugins=False))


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
