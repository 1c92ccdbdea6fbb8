"""What a session's store holds."""

import posixpath
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from engine.config import Config, Review
from engine.evaluate.results import Finding, Limit, Measurement, MeasurementKey
from engine.machine.placing import Placing
from engine.propose.knobs import Tuning
from engine.space.directive import Directive
from engine.space.legality import Lacking
from engine.space.pins import Pins, Rule
from engine.workload.spec import Shape

SEED_ID = 1
HALTED = "a person asked for it"


class State(StrEnum):
    RUNNING = "running"
    WAITING = "waiting"  # for a person's approval
    PAUSED = "paused"
    STOPPED = "stopped"
    FINISHED = "finished"

    @property
    def is_live(self) -> bool:
        return self in (State.RUNNING, State.WAITING)


class Origin(StrEnum):
    SEED = "seed"
    FAST_PATH = "fast-path"
    RULES = "rules"
    MODEL = "model"
    PERSON = "person"


class Operator(StrEnum):
    """How a candidate comes from its parent, unless the lowering or a person wrote it."""

    SET_UP = "set-up"  # the fast path's first stage
    CONVERT = "convert"  # and its second
    REWRITE = "rewrite"
    DIFF = "diff"
    CROSSOVER = "crossover"
    REPAIR = "repair"


class Status(StrEnum):
    AWAITING = "awaiting"  # a person's approval
    QUEUED = "queued"
    RUNNING = "running"
    VERIFIED = "verified"
    UNCHECKED = "unchecked"
    FAILED = "failed"
    VETOED = "vetoed"
    REJECTED = "rejected"  # in review
    DROPPED = "dropped"  # from the queue
    WITHDRAWN = "withdrawn"  # overtaken by steering; the only kind that may be proposed again


UNSTARTED = frozenset({Status.AWAITING, Status.QUEUED})
PENDING = UNSTARTED | {Status.RUNNING}
_FREE = frozenset({Status.DROPPED, Status.WITHDRAWN})


@dataclass(frozen=True)
class GitBase:
    """All that commits need from the repository, fixed when the session starts."""

    head: str | None
    identity: str
    folder: str
    lf_files: tuple[str, ...]  # those that git is set to store without carriage returns


@dataclass(frozen=True)
class Setup:
    """How a session was started. It never changes."""

    name: str
    workload: str
    source: str
    config: Config
    seed: int
    pins: Pins
    git: GitBase
    # The first schema lacks these two.
    placing: Placing | None = None
    folder: str | None = None
    shape: Shape = field(default_factory=dict)  # what `--shape` set
    given: dict[str, Any] = field(default_factory=dict)  # keys of workload.toml that flags set

    def path_of(self, file: str) -> str:
        """Where one of the workload's files is in the session's commits."""
        return posixpath.normpath(f"{self.git.folder}/{file}")


@dataclass(frozen=True)
class Controls:
    """What a person can change while the session runs."""

    review: Review
    candidates: int
    budget_usd: float
    islands: int
    rules: tuple[Rule, ...]
    halt: State | None = None  # the state that the engine has been asked to end in
    halt_cause: str | None = None  # None if a person asked
    halt_remedy: str = ""
    parallel: int | None = None  # None: as at the start. It changes only between engines

    @classmethod
    def at_start(cls, setup: Setup) -> "Controls":
        search = setup.config.search
        rules = tuple(Rule("pin", name, value) for name, value in setup.pins.items())
        return cls(search.review, search.candidates, search.budget_usd, search.islands, rules)


@dataclass(frozen=True)
class Progress:
    state: State
    reason: str | None
    pid: int
    host: str
    created: float
    key: MeasurementKey
    limit: Limit | None
    lacking: Lacking
    activity: str | None
    activity_since: float | None
    unsandboxed: str | None = None  # why candidates run without a sandbox, if they do
    has_died: bool = False


class Candidate(NamedTuple):
    id: int
    island: int | None
    parent: int | None
    origin: Origin
    stage: Status  # its status but for vetoes
    directive: Directive | None
    rationale: str
    findings: tuple[Finding, ...]
    commit: str | None
    finished: float | None
    measurement: Measurement | None  # the one that stands under the session's key
    has_code: bool
    # Names its text outside the schedule; '' is the seed's. None unless rules wrote the schedule.
    family: str | None
    approved: str | None  # the review mode in which a person approved it
    priority: int
    admitted: bool  # verified, or unchecked and allowed to count as if it were
    reason: str | None  # why it never ran
    veto: str | None  # the reason, perhaps empty, if it is itself the one that was vetoed
    is_vetoed: bool
    visits: tuple[int, ...]  # the other islands that it has joined
    is_stale: bool  # it is to be measured again, under a new key
    model: str | None = None  # that writes its code
    operator: Operator | None = None
    mate: int | None = None  # a crossover's other parent
    knobs: Tuning = ()

    @property
    def status(self) -> Status:
        return Status.VETOED if self.is_vetoed else self.stage

    @property
    def score(self) -> float | None:
        """None for one that may not be a parent or the champion."""
        is_ranked = self.admitted and not self.is_vetoed
        return self.measurement.fitness if self.measurement and is_ranked else None

    @property
    def is_draft(self) -> bool:
        """A model has yet to write its code."""
        return self.model is not None and not self.has_code and self.status in UNSTARTED

    @property
    def is_counted(self) -> bool:
        """Against the budget."""
        return self.has_code and self.stage not in _FREE

    @property
    def is_listed(self) -> bool:
        return self.is_counted or self.status in PENDING

    def as_json(self, key: MeasurementKey) -> dict[str, Any]:
        measured = self.measurement
        timing = measured.timing if measured else None
        return {
            "id": self.id,
            "island": self.island,
            "parent": self.parent,
            "origin": self.origin,
            "status": self.status,
            "directive": self.directive.values() if self.directive else None,
            "knobs": dict(self.knobs),
            "score": measured.score if measured else None,
            "ms": timing.ms if timing else None,
            "interval_ms": list(timing[1:]) if timing else None,
            "speedup": measured.speedup if measured else None,
            "timing": key.timing,
            "commit": self.commit,
            "findings": [vars(finding) for finding in self.findings],
            "has_code": self.has_code,
            "reason": self.veto or self.reason,
            "model": self.model,
            "operator": self.operator,
            "mate": self.mate,
        }


class Event(NamedTuple):
    id: int
    time: float
    actor: str  # "person" or "engine"
    kind: str
    text: str
    candidate: int | None
    is_undone: bool
