"""Opens a store's SQLite file at the current schema."""

import sqlite3
from pathlib import Path

from sqlite_utils import Database

from engine.errors import InputError, store_error
from engine.session.migrations import migrations

_NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "fuse", "9p")


def open_database(path: Path) -> Database:
    is_new = not path.exists()
    try:
        db = Database(sqlite3.connect(path, timeout=30), execute_plugins=False)
        if is_new and not on_network(path.parent, Path("/proc/mounts").read_text()):
            db.enable_wal()
        db.execute("PRAGMA foreign_keys = ON")
        known = {each.name for each in migrations.pending(Database(memory=True))}
        if {each.name for each in migrations.applied(db)} - known:
            raise InputError(f"{path} was written by a newer cuco", "Upgrade cuco-tui to open it.")
        migrations.apply(db)
    except sqlite3.DatabaseError as error:
        raise store_error(error, path) from None
    return db


def on_network(folder: Path, mounts: str) -> bool:
    """A write-ahead log needs memory shared by its readers, which other hosts do not have."""
    rows = [line.split() for line in mounts.splitlines()]
    kinds = {Path(row[1].replace(r"\040", " ")): row[2] for row in rows}
    nearest = next((kinds[each] for each in (folder, *folder.parents) if each in kinds), "")
    return nearest.startswith(_NETWORK_FILE_SYSTEMS)
