"""A session's log: what the engine and its people did, and how to take it back."""

import json
import time
from typing import Any

from engine.store.database import Database
from engine.store.records import Event

# The name of an action in engine/steer/undo.py, and its arguments.
Inverse = tuple[str, dict[str, Any]]

_EVENTS = "SELECT id, time, actor, kind, text, candidate, is_undone FROM events"


class Journal:
    def __init__(self, db: Database) -> None:
        self._db = db

    def report(self, kind: str, text: str, candidate: int | None = None) -> None:
        """Something that the engine did."""
        self._add("engine", kind, text, candidate, None)

    def warn_once(self, text: str) -> None:
        if not self._db.value("SELECT 1 FROM events WHERE kind = 'warning' AND text = ?", text):
            self.report("warning", text)

    def steered(
        self, kind: str, text: str, inverse: Inverse | None, candidate: int | None = None
    ) -> str:
        """Something that a person did. Returns the text."""
        self._add("person", kind, text, candidate, json.dumps(inverse) if inverse else None)
        return text

    def events(self, after: int = 0) -> list[Event]:
        return self._select("WHERE id > ? ORDER BY id", after)

    def event(self, number: int) -> Event:
        return self._select("WHERE id = ?", number)[0]

    def latest(self) -> int:
        return int(self._db.value("SELECT max(id) FROM events") or 0)

    def about(self, candidate: int) -> list[Event]:
        return self._select("WHERE candidate = ? ORDER BY id", candidate)

    def notes(self) -> list[Event]:
        return self._select("WHERE kind = 'note' AND NOT is_undone ORDER BY id")

    def breaks(self) -> list[tuple[float, float]]:
        """When no engine ran: up to each resume, from the engine's last work before it."""
        rows = self._db.execute(
            """SELECT coalesce((SELECT time FROM events WHERE id < resumed.id
                AND (actor = 'engine' AND kind != 'warning' OR kind = 'resume')
                ORDER BY id DESC LIMIT 1), time), time
            FROM events resumed WHERE kind = 'resume' ORDER BY id"""
        )
        return [(start, end) for start, end in rows]

    def last_undoable(self) -> tuple[Event, Inverse] | None:
        for event in self._select("WHERE undo IS NOT NULL ORDER BY id DESC LIMIT 1"):
            name, arguments = json.loads(
                self._db.value("SELECT undo FROM events WHERE id = ?", event.id)
            )
            return event, (name, arguments)
        return None

    def spend(self, event: Event, is_undone: bool) -> None:
        """The next undo passes over it."""
        self._db.update("events", event.id, {"undo": None, "is_undone": is_undone})

    def _add(
        self, actor: str, kind: str, text: str, candidate: int | None, undo: str | None
    ) -> None:
        row = {"time": time.time(), "actor": actor, "kind": kind, "text": text}
        self._db.insert("events", row | {"candidate": candidate, "undo": undo})

    def _select(self, clause: str, *values: object) -> list[Event]:
        return [Event._make(row) for row in self._db.execute(f"{_EVENTS} {clause}", *values)]
