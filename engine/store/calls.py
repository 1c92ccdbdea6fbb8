"""Every call to a model: its prompt, its reply and what it cost."""

import json
import time
import zlib
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from engine.model.provider import Stop, Usage
from engine.store.database import Database
from engine.store.passages import join_passages, keep_passages


class Purpose(StrEnum):
    DIRECTIVE = "directive"
    CODE = "code"
    SUMMARY = "summary"


class CallState(StrEnum):
    DUE = "due"
    SENT = "sent"
    REPLIED = "replied"  # and kept, but not yet acted on
    USED = "used"
    DISCARDED = "discarded"  # its reply was of no use
    FAILED = "failed"  # no whole reply came


class Call(NamedTuple):
    id: int
    candidate: int | None
    purpose: Purpose
    model: str
    state: CallState
    results: int  # how many candidates had finished when it fell due
    started: float | None
    ended: float | None
    usd: float | None  # None if the model has no price
    is_bound: bool  # `usd` is the most that it can have cost, since its usage is not known
    usage: Usage | None
    stop: Stop | None
    problem: str | None  # why it failed or was discarded
    is_too_long: bool

    def as_json(self) -> dict[str, Any]:
        values = self._asdict() | {"usage": self.usage and self.usage._asdict()}
        return {name: values[name] for name in values if name not in ("results", "is_too_long")}


class Spending(NamedTuple):
    usd: float  # on calls that have ended
    unconfirmed_usd: float  # the part of that which is only an upper bound
    reserved_usd: float  # the most that calls in flight can cost
    calls: int  # sent, and not turned away
    unpriced_calls: int


@dataclass(frozen=True)
class Health:
    """How the model has been doing since the engine started."""

    barren: dict[str, int] = field(default_factory=dict)  # drafts in a row with no code, by model
    outage: str | None = None  # its cause
    failures: int = 0
    since: float = 0
    retry_at: float = 0


_SELECT = f"SELECT {', '.join(Call._fields)} FROM calls"


class Calls:
    def __init__(self, db: Database) -> None:
        self._db = db

    def request(self, purpose: Purpose, model: str, candidate: int | None, results: int) -> None:
        row = {"purpose": purpose, "model": model, "candidate": candidate, "results": results}
        self._db.insert("calls", row | {"state": CallState.DUE})

    def forget(self, number: int) -> None:
        """Only one that was never sent."""
        self._db.execute("DELETE FROM calls WHERE id = ? AND state = ?", number, CallState.DUE)

    def begin(self, number: int, prompt: str, most_usd: float | None) -> None:
        """Until it ends, it counts as having cost the most that it can."""
        sent = {"state": CallState.SENT, "started": time.time(), "is_charged": True}
        self._db.update("calls", number, sent | {"usd": most_usd, "is_bound": most_usd is not None})
        passages = json.dumps(keep_passages(self._db, prompt))
        self._db.insert("call_texts", {"call": number, "zlib_prompt": b"", "passages": passages})

    def set_reply(self, number: int, text: str) -> None:
        self._db.update("call_texts", number, {"reply": text})

    def end(
        self, number: int, state: CallState, usage: Usage | None = None, **rest: object
    ) -> None:
        row = {"state": state, "ended": time.time(), "usage": usage and json.dumps(usage)}
        self._db.update("calls", number, row | rest)

    def write_off(self) -> None:
        """Calls whose engine has gone. Each stays charged at the most that it can have cost."""
        for call in (each for each in self.open() if each.state is CallState.SENT):
            self.end(call.id, CallState.FAILED, problem="the engine ended before the reply")

    def settle(self, number: int, problem: str | None) -> None:
        """Its reply has been acted on."""
        state = CallState.DISCARDED if problem else CallState.USED
        self._db.update("calls", number, {"state": state, "problem": problem})

    def get(self, number: int) -> Call | None:
        if abs(number) >= 2**63:  # SQLite cannot take it
            return None
        return next(iter(self._select("WHERE id = ?", number)), None)

    def latest(self) -> int:
        return int(self._db.value("SELECT max(id) FROM calls") or 0)

    def all(self) -> list[Call]:
        return self._select("")

    def open(self) -> list[Call]:
        """Those that the engine has yet to finish with."""
        states = CallState.DUE, CallState.SENT, CallState.REPLIED
        return self._select("WHERE state IN (?, ?, ?)", *states)

    def about(self, candidate: int) -> list[Call]:
        return self._select("WHERE candidate = ?", candidate)

    def last_summary(self) -> Call | None:
        newest = "SELECT max(id) FROM calls WHERE candidate IS NULL"
        return next(iter(self._select(f"WHERE id = ({newest})")), None)

    def prompt(self, number: int) -> str:
        if passages := self._db.value("SELECT passages FROM call_texts WHERE call = ?", number):
            return join_passages(self._db, json.loads(passages))
        data = self._db.value("SELECT zlib_prompt FROM call_texts WHERE call = ?", number)
        return zlib.decompress(data).decode() if data else ""

    def reply(self, number: int) -> str:
        """As far as it has come."""
        return self._db.value("SELECT reply FROM call_texts WHERE call = ?", number) or ""

    def spending(self) -> Spending:
        sql = """SELECT total(usd * (state != 'sent')), total(usd * (state != 'sent') * is_bound),
            total(usd * (state = 'sent')), count(*), count(*) - count(usd)
            FROM calls WHERE is_charged"""
        return Spending(*self._db.execute(sql).fetchone())

    def health(self) -> Health:
        return Health(**json.loads(self._db.value("SELECT health FROM session") or "{}"))

    def set_health(self, health: Health) -> None:
        self._db.update("session", 1, {"health": json.dumps(asdict(health))})

    def _select(self, clause: str, *values: object) -> list[Call]:
        rows = self._db.execute(f"{_SELECT} {clause} ORDER BY id", *values)
        return [_typed(Call._make(row)) for row in rows]


def _typed(raw: Any) -> Call:
    call: Call = raw._replace(
        purpose=Purpose(raw.purpose),
        state=CallState(raw.state),
        is_bound=bool(raw.is_bound),
        usage=raw.usage and Usage(*json.loads(raw.usage)),
        stop=raw.stop and Stop(raw.stop),
    )
    return call
