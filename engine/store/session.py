"""The part of a store that is about the session as a whole: its start, state and hardware."""

import json
import os
import socket
import time
import weakref
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from engine.config import ModelSettings, Review
from engine.errors import InputError
from engine.evaluate.results import Limit, MeasurementKey
from engine.search.population import Option
from engine.space.directive import Backend, Directive
from engine.space.legality import Lacking
from engine.space.pins import Rule
from engine.storage import FREE_SPACE
from engine.store.database import Database
from engine.store.records import (
    Controls,
    Progress,
    Setup,
    State,
)
from engine.store.reserve import spend_if_short

CURRENT_KEY = "(SELECT key FROM session)"
_SETUP, _KEY, _LIMIT = TypeAdapter(Setup), TypeAdapter(MeasurementKey), TypeAdapter(Limit)
_MODEL = TypeAdapter(tuple[ModelSettings, ModelSettings])
_AS_STORED = "reason", "pid", "host", "created", "activity", "activity_since", "unsandboxed"


class SessionStore:
    """`Store` adds the candidates to it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.db = Database(path, partial(_pause_if_short, weakref.proxy(self)))
        self.transaction = self.db.transaction

    def close(self) -> None:
        self.db.close()

    @property
    def root(self) -> Path:
        """Of the repository."""
        return self.path.parents[3]

    def begin(
        self, setup: Setup, key: MeasurementKey, lacking: Lacking, files: Mapping[str, bytes]
    ) -> None:
        with self.transaction():
            session = {
                "id": 1,
                "setup": _SETUP.dump_json(setup).decode(),
                "created": time.time(),
                "state": State.RUNNING,
                "pid": os.getpid(),
                "host": socket.gethostname(),
                "key": self._key_id(key, lacking),
            }
            self.db.insert("session", session)
            for path, data in files.items():
                self.db.insert("files", {"path": path, "data": data})

    @cached_property
    def setup(self) -> Setup:
        try:
            return _SETUP.validate_json(self.db.value("SELECT setup FROM session"))
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"])) or "the setup"
            raise InputError(
                f"{self.path} has a setting that this cuco cannot read: {where}",
                "Upgrade cuco-tui if a newer one wrote it. If not, restore it from a copy.",
            ) from None

    def files(self) -> dict[str, bytes]:
        return dict(map(tuple, self.db.execute("SELECT path, data FROM files")))

    def progress(self) -> Progress:
        row = self.db.execute(
            "SELECT *, k.key AS text FROM session s JOIN measurement_keys k ON k.id = s.key"
        ).fetchone()
        return Progress(
            state=State(row["state"]),
            key=stored_key(row["text"]),
            limit=_limit(row["time_limit"]) if row["time_limit"] else None,
            lacking={Backend(name): why for name, why in json.loads(row["lacking"]).items()},
            **{name: row[name] for name in _AS_STORED},
        )

    def set_state(self, state: State, reason: str | None, activity: str | None = None) -> None:
        doing = {"activity": activity, "activity_since": time.time()}
        self.db.update("session", 1, {"state": state, "reason": reason} | doing)

    def set_engine(self, pid: int) -> None:
        self.db.update("session", 1, {"pid": pid, "host": socket.gethostname()})

    def set_unsandboxed(self, why: str | None) -> None:
        self.db.update("session", 1, {"unsandboxed": why})

    def controls(self) -> Controls:
        if (text := self.db.value("SELECT controls FROM session")) is None:
            return Controls.at_start(self.setup)
        return _controls(text)

    def change_controls(self, **changes: Any) -> None:
        with self.transaction():
            text = json.dumps(asdict(replace(self.controls(), **changes)))
            self.db.update("session", 1, {"controls": text})

    def pause(self, cause: str, remedy: str) -> None:
        """Asks the engine to. A halt that has been asked for already stands."""
        with self.transaction():
            if not self.controls().halt:
                self.change_controls(halt=State.PAUSED, halt_cause=cause, halt_remedy=remedy)

    def model_settings(self) -> ModelSettings:
        return self._model()[0]

    def configured_model(self) -> ModelSettings:
        """The [model] table as it was last read, without the flags."""
        return self._model()[1]

    def set_model_settings(self, settings: ModelSettings, configured: ModelSettings) -> None:
        self.db.update("session", 1, {"model": _MODEL.dump_json((settings, configured)).decode()})

    def _model(self) -> tuple[ModelSettings, ModelSettings]:
        text = self.db.value("SELECT model FROM session")
        return _models(text) if text else (self.setup.config.model, ModelSettings())

    def set_limit(self, limit: Limit) -> None:
        sql = f"UPDATE measurement_keys SET time_limit = ? WHERE id = {CURRENT_KEY}"
        self.db.execute(sql, _LIMIT.dump_json(limit).decode())

    def set_forecasts(self, modelled_ms: Mapping[Option, float]) -> None:
        rows = [(each.directive.values(), dict(each.knobs), ms) for each, ms in modelled_ms.items()]
        sql = f"UPDATE measurement_keys SET forecasts = ? WHERE id = {CURRENT_KEY}"
        self.db.execute(sql, json.dumps(rows))

    def forecasts(self) -> dict[Option, float] | None:
        """The clock's times, which are no measurements. None until its survey has ended."""
        text = self.db.value(f"SELECT forecasts FROM measurement_keys WHERE id = {CURRENT_KEY}")
        return None if text is None else dict(_forecasts(text))

    def _key_id(self, key: MeasurementKey, lacking: Lacking) -> int:
        text = _KEY.dump_json(key).decode()
        self.db.execute("INSERT OR IGNORE INTO measurement_keys (key) VALUES (?)", text)
        sql = "UPDATE measurement_keys SET lacking = ? WHERE key = ?"
        self.db.execute(sql, json.dumps(lacking), text)
        return int(self.db.value("SELECT id FROM measurement_keys WHERE key = ?", text))


def _pause_if_short(store: SessionStore) -> None:
    """The write that is about to be made still has room."""
    if spend_if_short(store.path):
        store.pause(f"the disk of {store.path} is full", f"{FREE_SPACE}, then run `cuco resume`.")


@lru_cache(4)
def _controls(text: str) -> Controls:
    values = json.loads(text)
    typed = {
        "review": Review(values["review"]),
        "rules": tuple(Rule(**each) for each in values["rules"]),
        "halt": values["halt"] and State(values["halt"]),
    }
    return Controls(**values | typed)


@lru_cache(4)
def stored_key(text: str) -> MeasurementKey:
    return _KEY.validate_json(text)


@lru_cache(4)
def _limit(text: str) -> Limit:
    return _LIMIT.validate_json(text)


@lru_cache(1)
def _models(text: str) -> tuple[ModelSettings, ModelSettings]:
    return _MODEL.validate_json(text)


@lru_cache(1)
def _forecasts(text: str) -> dict[Option, float]:
    return {Option(Directive.of(**d), tuple(k.items())): ms for d, k, ms in json.loads(text)}
