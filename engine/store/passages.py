"""Prompts share most of their sections, so the store keeps each section once."""

import hashlib
import re
import zlib
from collections.abc import Iterable

from engine.store.database import Database

_AFTER_A_SECTION = re.compile(rb"\n(?=# )")
_SHORTEST = 300  # bytes; a row costs more than a shorter one would save


def keep_passages(db: Database, text: str) -> list[int]:
    """Returns the ids from which `join_passages` gives the text back."""
    data, start, numbers = text.encode(), 0, []
    for end in (each.end() for each in _AFTER_A_SECTION.finditer(data)):
        if end - start >= _SHORTEST:
            numbers.append(_keep(db, data[start:end]))
            start = end
    return [*numbers, _keep(db, data[start:])]


def join_passages(db: Database, numbers: Iterable[int]) -> str:
    packed = (db.value("SELECT zlib_text FROM passages WHERE id = ?", each) for each in numbers)
    return b"".join(map(zlib.decompress, packed)).decode()


def _keep(db: Database, data: bytes) -> int:
    digest = hashlib.sha256(data).digest()
    known: int | None = db.value("SELECT id FROM passages WHERE digest = ?", digest)
    return known or db.insert("passages", {"digest": digest, "zlib_text": zlib.compress(data)})
