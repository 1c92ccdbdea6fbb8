"""What has been found out about a candidate on request. Each holds for one measurement key."""

import json
import zlib

from engine.clock.lanes import Lanes
from engine.store.database import Database
from engine.store.session import CURRENT_KEY


class Studies:
    def __init__(self, db: Database) -> None:
        self._db = db

    def timeline(self, number: int) -> Lanes | None:
        """The measured one."""
        data = self.read(number, "timeline")
        return Lanes.from_json(json.loads(data)) if data else None

    def set_timeline(self, number: int, lanes: Lanes) -> None:
        self.write(number, "timeline", json.dumps(lanes).encode())

    def latest(self) -> int:
        """Grows with every study that is stored."""
        return int(self._db.value("SELECT coalesce(max(id), 0) FROM studies"))

    def read(self, number: int, kind: str) -> bytes | None:
        sql = f"""SELECT zlib_json FROM studies
            WHERE candidate = ? AND kind = ? AND key = {CURRENT_KEY}"""
        data = self._db.value(sql, number, kind)
        return zlib.decompress(data) if data else None

    def write(self, number: int, kind: str, text: bytes) -> None:
        sql = f"INSERT OR REPLACE INTO studies VALUES (NULL, ?, {CURRENT_KEY}, ?, ?)"
        self._db.execute(sql, number, kind, zlib.compress(text))
