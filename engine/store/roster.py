"""All of a session's candidates in memory. Only rows that have changed are read again."""

import json
from functools import lru_cache
from typing import Any
from weakref import WeakSet

from engine.evaluate.results import Finding, Measurement, Timing
from engine.propose.knobs import Tuning
from engine.space.directive import Directive
from engine.store.database import Database
from engine.store.records import Candidate, Operator, Origin, Status

_SELECT = """
    SELECT c.id, island, parent, origin, status, directive, rationale, findings, git_commit,
        finished, score, ms, low, high, has_code, family, approved, priority, admitted, reason,
        veto, is_vetoed, visits, is_stale, model, operator, mate, knobs
    FROM candidates c LEFT JOIN measurements m INDEXED BY by_candidate
        ON m.candidate = c.id AND m.stands AND m.key = (SELECT key FROM session)
"""
_ORIGINS = {each.value: each for each in Origin}
_STATUSES = {each.value: each for each in Status}


class Changes:
    """For each candidate that has changed, how it was before, or None if it is new. The whole is
    None if anything may have changed. Whoever has taken note empties it."""

    before: dict[int, Candidate | None] | None = None


class Roster:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._known: dict[int, Candidate] = {}
        self._revision, self._rollbacks = 0, db.rollbacks
        self._followers = WeakSet[Changes]()

    def all(self) -> dict[int, Candidate]:
        """By id, in order."""
        if self._rollbacks != self._db.rollbacks:  # some of what we read may never have happened
            self._known, self._revision, self._rollbacks = {}, 0, self._db.rollbacks
            for changes in self._followers:
                changes.before = None
        revision = self._db.value("SELECT max(revision) FROM candidates") or 0
        if revision != self._revision:
            self._take(sorted(select(self._db, "WHERE revision > ?", self._revision)))
            self._revision = revision
        return self._known

    def follow(self) -> Changes:
        self._followers.add(changes := Changes())
        return changes

    def _take(self, changed: list[Candidate]) -> None:
        for changes in self._followers:
            if (before := changes.before) is not None:
                for each in changed:
                    before.setdefault(each.id, self._known.get(each.id))
        self._known.update((each.id, each) for each in changed)


def select(db: Database, clause: str, *values: object) -> list[Candidate]:
    return [_candidate(*row) for row in db.execute(_SELECT + clause, *values)]


def _candidate(*row: Any) -> Candidate:
    origin, status, directive, rationale, findings, commit, finished, score = row[3:11]
    *flags, visits, is_stale, model, operator, mate, knobs = row[14:]
    return Candidate._make(
        (
            *row[:3],
            _ORIGINS[origin],
            _STATUSES[status],
            directive and _directive(directive),
            rationale,
            () if findings == "[]" else tuple(Finding(**each) for each in json.loads(findings)),
            commit,
            finished,
            None if score is None else stored_measurement(*row[10:14]),
            *flags,
            _islands(visits),
            is_stale,
            model,
            operator and Operator(operator),
            mate,
            _tuning(knobs),
        )
    )


def stored_measurement(score: float, ms: float | None, low: float, high: float) -> Measurement:
    return Measurement(score, None if ms is None else Timing(ms, low, high))


@lru_cache(4096)
def _directive(text: str) -> Directive:
    return Directive.of(**json.loads(text))


@lru_cache(4096)
def _tuning(text: str) -> Tuning:
    return tuple(json.loads(text).items())


@lru_cache(256)
def _islands(text: str) -> tuple[int, ...]:
    return tuple(json.loads(text))
