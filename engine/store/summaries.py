"""The meta-summary: what the search has learnt. Every version is kept, and the last one counts."""

import time
from typing import NamedTuple

from engine.store.database import Database

MOST_CHARACTERS = 10_000
BY_PERSON = "you"


class Summary(NamedTuple):
    id: int
    time: float
    author: str  # a model's name, or BY_PERSON
    session: str  # in which it was written
    text: str


class Summaries:
    def __init__(self, db: Database) -> None:
        self._db = db

    def latest(self) -> Summary | None:
        sql = f"SELECT {', '.join(Summary._fields)} FROM summaries ORDER BY id DESC LIMIT 1"
        row = self._db.execute(sql).fetchone()
        return row and Summary._make(row)

    def add(self, author: str, session: str, text: str) -> int:
        row = {"time": time.time(), "author": author, "session": session, "text": text}
        return self._db.insert("summaries", row)

    def remove(self, number: int) -> None:
        self._db.execute("DELETE FROM summaries WHERE id = ?", number)
