"""A session's store: the one thing that the engine and the interfaces share."""

import hashlib
import json
import secrets
import time
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

from engine.clock.lanes import Lanes
from engine.errors import InputError
from engine.evaluate.results import Measurement, MeasurementKey, Outcome
from engine.propose.knobs import Tuning
from engine.space.directive import Directive
from engine.space.legality import Lacking
from engine.store import standings
from engine.store.calls import Calls
from engine.store.indexes import Listing, Tally
from engine.store.journal import Journal
from engine.store.records import (
    SEED_ID,
    Candidate,
    Operator,
    Origin,
    Status,
)
from engine.store.roster import Roster, select, stored_measurement
from engine.store.session import CURRENT_KEY, SessionStore, stored_key
from engine.store.studies import Studies
from engine.store.summaries import Summaries
from engine.workload.blocks import decode, encode

T = TypeVar("T")

_IS_COUNTED, _IS_LISTED, _IS_DRAFT = map(attrgetter, ("is_counted", "is_listed", "is_draft"))
_QUICK = 3  # of zlib's levels
_NEXT_REVISION = "(SELECT coalesce(max(revision), 0) + 1 FROM candidates)"


@dataclass(frozen=True)
class Draft:
    """A candidate that is about to be added. It may have no code yet."""

    origin: Origin
    directive: Directive | None
    rationale: str
    parent: int | None = None
    island: int | None = None
    family: str | None = ""
    source: str | None = None
    model: str | None = None
    operator: Operator | None = None
    mate: int | None = None
    knobs: Tuning = ()


class Store(SessionStore):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.journal = Journal(self.db)
        self.calls = Calls(self.db)
        self.summaries = Summaries(self.db)
        self.studies = Studies(self.db)
        self.roster = Roster(self.db)
        self._listings: dict[object, Listing[Candidate]] = {}
        self._tallies: dict[object, Tally[Any]] = {}

    # Changing candidates

    def add(self, draft: Draft, status: Status = Status.QUEUED) -> int:
        plain = "island", "parent", "origin", "family", "model", "operator", "mate"
        row = {name: getattr(draft, name) for name in plain} | {
            "status": status,
            "directive": json.dumps(draft.directive.values()) if draft.directive else None,
            "knobs": json.dumps(dict(draft.knobs)),
            "rationale": draft.rationale,
            "created": time.time(),
            "digest": _no_digest(),
            "has_code": False,
        }
        with self.transaction():
            revision = self.db.value(f"SELECT {_NEXT_REVISION}")
            number = self.db.insert("candidates", row | {"revision": revision})
            if draft.source is not None:
                self.set_source(number, draft.source)
        return number

    def change(self, number: int, **columns: object) -> None:
        changes = "".join(f"{name} = ?, " for name in columns)
        sql = f"UPDATE candidates SET {changes}revision = {_NEXT_REVISION} WHERE id = ?"
        self.db.execute(sql, *columns.values(), number)

    def set_directive(self, number: int, directive: Directive, rationale: str) -> None:
        self.change(number, directive=json.dumps(directive.values()), rationale=rationale)

    def set_family(self, number: int, family: str | None, knobs: Tuning) -> None:
        self.change(number, family=family, knobs=json.dumps(dict(knobs)))

    def set_source(self, number: int, source: str) -> None:
        with self.transaction():
            self.change(number, digest=digest(source), has_code=True)
            packer = self._packer.copy()
            data = packer.compress(encode(source)) + packer.flush()
            self.db.insert("texts", {"candidate": number, "zlib_source": data})

    @cached_property
    def _seed(self) -> bytes:
        """Every source shares most of its text with this, so is compressed against it."""
        return bytes(self.db.value("SELECT data FROM files WHERE path = ?", self.setup.source))

    @cached_property
    def _packer(self) -> "zlib._Compress":
        return zlib.compressobj(_QUICK, zdict=self._seed)

    def clear_source(self, number: int) -> None:
        with self.transaction():
            self.change(number, digest=_no_digest(), has_code=False)
            self.db.execute("DELETE FROM texts WHERE candidate = ?", number)

    def withdraw(self, number: int, reason: str) -> None:
        """Its code is free to be proposed again."""
        self.change(number, status=Status.WITHDRAWN, reason=reason, digest=_no_digest())

    def set_visits(self, number: int, islands: set[int]) -> None:
        self.change(number, visits=json.dumps(sorted(islands)))

    def finish(self, number: int, outcome: Outcome) -> None:
        """If the seed could not be checked for races, no candidate is held to that."""
        passed = Status.UNCHECKED if outcome.is_unchecked else Status.VERIFIED
        is_excused = number == SEED_ID or self.candidate(SEED_ID).stage is Status.UNCHECKED
        with self.transaction():
            self.change(
                number,
                status=Status.FAILED if outcome.failure else passed,
                admitted=not outcome.failure and (is_excused or not outcome.is_unchecked),
                findings=json.dumps([vars(finding) for finding in outcome.findings]),
                finished=time.time(),
            )
            self.db.update("texts", number, {"log": outcome.log})
            self.add_measurements(number, outcome)

    def add_measurements(self, number: int, outcome: Outcome) -> None:
        with self.transaction():
            key = self.db.value(f"SELECT {CURRENT_KEY}")
            for each in outcome.measurements:
                stands = not outcome.failure and each is outcome.measurements[-1]
                row = {"candidate": number, "key": key, "score": each.score, "stands": stands}
                timing = each.timing._asdict() if each.timing else {}
                samples = {"samples": json.dumps(each.samples)}
                self.db.insert("measurements", row | timing | samples)
            if outcome.lanes:
                self.set_lanes(number, outcome.lanes)
            self.change(number, is_stale=False)

    def set_key(self, key: MeasurementKey, lacking: Lacking) -> None:
        """Measurements under other keys are kept, but no longer ranked."""
        with self.transaction():
            if (number := self._key_id(key, lacking)) != self.db.value(f"SELECT {CURRENT_KEY}"):
                self.db.update("session", 1, {"key": number})
                self.db.execute(f"UPDATE candidates SET revision = {_NEXT_REVISION}")

    def set_lanes(self, number: int, lanes: Lanes) -> None:
        sql = f"INSERT OR REPLACE INTO timelines VALUES (?, {CURRENT_KEY}, ?)"
        self.db.execute(sql, number, zlib.compress(json.dumps(lanes).encode()))

    # Reading candidates

    def count(self) -> int:
        """How much of the budget is used."""
        return self.count_of(_IS_COUNTED)

    def committed(self) -> int:
        """How much of it is used or spoken for."""
        return self.count_of(_IS_LISTED)

    def queue(self) -> list[Candidate]:
        return standings.queue(self.those(standings.is_pending))

    def drafts(self) -> list[Candidate]:
        return self.those(_IS_DRAFT)

    def baselines(self) -> list[Candidate]:
        """The seed, and each try at generation 0."""
        return self.those(standings.is_baseline)

    def board(self, island: int) -> Sequence[Candidate]:
        """Those on it that may be parents, best first. It holds until the candidates change."""
        key = island, self.founder_of(island)
        if key not in self._listings:
            entry = partial(standings.if_fit_on, *key)
            self._listings[key] = Listing(self.roster, entry, standings.best_first)
        return self._listings[key].read()

    def founder_of(self, island: int) -> int | None:
        """One that a person added has none."""
        is_founded = island < self.setup.config.search.islands
        return standings.founder(self.baselines()).id if is_founded else None

    def those(self, test: Callable[[Candidate], object]) -> list[Candidate]:
        """By id. An index is kept for each test, so pass the same function every time."""
        if test not in self._listings:
            listing = Listing(self.roster, lambda c: c if test(c) else None, attrgetter("id"))
            self._listings[test] = listing
        return list(self._listings[test].read())

    def tally(self, entry: Callable[[Candidate], T | None]) -> Counter[T]:
        """How many have each entry. It is an index too, and not the caller's to change."""
        if entry not in self._tallies:
            self._tallies[entry] = Tally(self.roster, entry)
        return self._tallies[entry].read()

    def count_of(self, test: Callable[[Candidate], bool]) -> int:
        return self.tally(test)[True]

    def find(self, source: str) -> Candidate | None:
        return next(iter(select(self.db, "WHERE digest = ?", digest(source))), None)

    def candidates(self) -> list[Candidate]:
        return list(self.roster.all().values())

    def candidate(self, number: int) -> Candidate:
        if 0 <= number < 2**63 and (found := select(self.db, "WHERE c.id = ?", number)):
            return found[0]
        raise InputError(
            f"session {self.setup.name} has no candidate {number}", "`cuco list` shows their ids."
        )

    def champion(self) -> Candidate | None:
        """The one definition of "best", for every screen and for the branch."""
        number = self.db.value(
            f"""SELECT candidate FROM measurements m JOIN candidates c ON c.id = candidate
            WHERE key = {CURRENT_KEY} AND stands = 1 AND admitted AND NOT is_vetoed
            ORDER BY score DESC, candidate LIMIT 1"""
        )
        return self.candidate(number) if number else None

    def first_measurement(self, number: int) -> tuple[Measurement | None, MeasurementKey]:
        """It stays the same when the session moves to other hardware."""
        row = self.db.execute(
            """SELECT k.key, score, ms, low, high FROM measurements m
            JOIN measurement_keys k ON k.id = m.key WHERE candidate = ? AND stands ORDER BY m.id""",
            number,
        ).fetchone()
        key = row[0] if row else self.db.value("SELECT key FROM measurement_keys ORDER BY id")
        return row and stored_measurement(*row[1:]), stored_key(key)

    def source(self, number: int) -> str:
        if data := self.db.value("SELECT zlib_source FROM texts WHERE candidate = ?", number):
            unpacker = zlib.decompressobj(zdict=self._seed)
            source = unpacker.decompress(data)
            if not unpacker.eof:
                raise zlib.error(f"the source of candidate {number} is cut short")
            return decode(source)
        raise InputError(
            f"candidate {number} is a directive with no code",
            "Code is written once a directive is approved and the engine is running.",
        )

    def log(self, number: int) -> str:
        return self.db.value("SELECT log FROM texts WHERE candidate = ?", number) or ""

    def lanes(self, number: int) -> Lanes | None:
        sql = f"SELECT zlib_json FROM timelines WHERE candidate = ? AND key = {CURRENT_KEY}"
        data = self.db.value(sql, number)
        return Lanes.from_json(json.loads(zlib.decompress(data))) if data else None


def digest(source: str) -> str:
    return hashlib.sha256(encode(source)).hexdigest()


def _no_digest() -> str:
    return f"none-{secrets.token_hex(8)}"
