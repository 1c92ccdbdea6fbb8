"""What a report says, in plain text and numbers. Whatever sets it must escape all of that."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from cuco_tui import describe, glossary
from cuco_tui.account import Account, counted
from cuco_tui.report.timelines import Timelines, name_of, timelines_of
from engine.evaluate.results import Timing
from engine.explain.explanations import stored_explanation
from engine.explain.worth import Row
from engine.history.diff import unified_diff
from engine.results import facts, lineage
from engine.session.liveness import live_progress
from engine.space import pins
from engine.store import standings
from engine.store.records import SEED_ID, Candidate, Origin
from engine.store.store import Store


class Bar(NamedTuple):
    name: str
    timing: Timing
    kind: str = "other"  # or own, or limit


class Attempt(NamedTuple):
    place: int  # in the order of finishing, from 1
    id: int
    title: str
    score: float | None  # None if it failed, or may not be the champion
    is_ancestor: bool


class Step(NamedTuple):
    id: int
    title: str
    figure: str
    changes: list[str]
    rationale: str
    commit: str


@dataclass(frozen=True)
class Story:
    workload: str
    session: str
    number: int
    is_champion: bool
    headline: str
    over: str  # what the headline is relative to
    figure: str
    label: str
    unit: str  # after a score: x for a speed-up, and nothing for an evaluator's
    cautions: list[str]
    bars: list[Bar]
    conditions: list[tuple[str, str]]
    attempts: list[Attempt]
    limit: float | None  # as a speed-up
    tally: str
    timelines: Timelines | None  # an evaluator gives none
    directive: list[tuple[str, str, str]]  # each choice, its value and its meaning
    worth: list[Row]
    steps: list[Step]
    steering: list[tuple[str, str]]
    cost: list[tuple[str, str]]
    path: str
    diff: str


def story_of(store: Store, candidate: Candidate, tell: Callable[[str], None]) -> Story:
    """`tell` hears of work that takes seconds."""
    setup, progress, champion = store.setup, store.progress(), store.champion()
    base, over = facts.baseline_of(store)
    is_champion = champion is not None and champion.id == candidate.id
    headline, over, figure = _result(candidate, base, over, is_champion)
    line, limit = lineage.lineage(store, candidate), progress.limit
    base_ms = timing.ms if (timing := _timing(base)) else None
    return Story(
        workload=setup.workload,
        session=setup.name,
        number=candidate.id,
        is_champion=is_champion,
        headline=headline,
        over=over,
        figure=figure,
        label=progress.key.timing,
        unit="" if progress.key.is_scored else "x",
        cautions=facts.cautions_of(store, candidate),
        bars=_bars(store, candidate),
        conditions=facts.conditions_of(store),
        attempts=_attempts(store, {each.id for each in line}),
        limit=base_ms / limit.timing.ms if base_ms and limit and limit.timing.ms else None,
        tally=_tally(store),
        timelines=timelines_of(store, candidate, base, tell),
        directive=_directive(candidate),
        worth=stored_explanation(store, candidate.id) or [],
        steps=[_step(before, each) for before, each in zip([None, *line], line, strict=False)],
        steering=_steering(store),
        cost=_cost(store),
        path=setup.path_of(setup.source),
        diff=unified_diff(store, SEED_ID, candidate.id),
    )


def _result(
    own: Candidate, base: Candidate | None, over: str, is_champion: bool
) -> tuple[str, str, str]:
    """The headline, what follows it, and the figure behind it."""
    if (measured := own.measurement) is None:
        return "Verified", "but not timed", ""
    if base and base.id == own.id:
        figure = str(measured.timing or f"score {measured.score:.8g}")
        return ("No gain", f"over {over}", figure) if is_champion else ("Baseline", "", figure)
    if measured.timing:
        return f"{measured.score:.2f}x", f"over {over}", str(measured.timing)
    return f"Score {measured.score:.8g}", facts.against(base, over).strip(), ""


def _timing(candidate: Candidate | None) -> Timing | None:
    return candidate.measurement.timing if candidate and candidate.measurement else None


def _bars(store: Store, own: Candidate) -> list[Bar]:
    candidates, limit = store.candidates(), store.progress().limit
    named = {
        "Seed": candidates[0],
        "Generation 0": standings.baseline(candidates, Origin.FAST_PATH),
        "Best host-only": next(
            (c for c in describe.host_only(candidates) if c.id != SEED_ID), None
        ),
    }
    bars = [
        Bar(name, timing)
        for name, each in named.items()
        if each and each.id != own.id and (timing := _timing(each))
    ]
    if timing := _timing(own):
        bars.append(Bar(name_of(own), timing, "own"))
    return [*bars, Bar("Perfect overlap", limit.timing, "limit")] if limit else bars


def _attempts(store: Store, ancestors: set[int]) -> list[Attempt]:
    done = sorted((c for c in store.candidates() if c.finished), key=lambda c: c.finished or 0)
    return [
        Attempt(place, each.id, lineage.summary(each), _score(each), each.id in ancestors)
        for place, each in enumerate(done, 1)
    ]


def _score(candidate: Candidate) -> float | None:
    """As it was given, and not as the search ranks it."""
    measured = candidate.measurement if candidate.score is not None else None
    return measured.score if measured and math.isfinite(measured.score) else None


def _tally(store: Store) -> str:
    count, statuses = describe.tally(store.candidates())
    return f"{counted(count, 'candidate')}: {statuses}"


def _directive(candidate: Candidate) -> list[tuple[str, str, str]]:
    values = candidate.directive.values() if candidate.directive else {}
    rows = [
        (name, str(value), glossary.VALUES[name].get(value, meaning))
        for name, meaning in glossary.DIMENSIONS.items()
        if (value := values.get(name))
    ]
    return rows + [(name, str(value), "a knob in the source") for name, value in candidate.knobs]


def _step(before: Candidate | None, each: Candidate) -> Step:
    return Step(
        each.id,
        describe.title(each) or str(each.origin),
        str(each.measurement or "not timed"),
        lineage.changes_in_words(before, each) if before else [],
        each.rationale,
        (each.commit or "")[:8],
    )


def _steering(store: Store) -> list[tuple[str, str]]:
    pinned = pins.describe(store.setup.pins)
    rows = [(store.progress().created, f"started with {pinned} pinned")] if pinned else []
    rows += [(e.time, describe.event(e)) for e in store.journal.events() if e.actor == "person"]
    return [(_when(at), text) for at, text in rows]


def _cost(store: Store) -> list[tuple[str, str]]:
    account, progress = Account.of(store), live_progress(store)
    last = max((each.finished or 0 for each in store.candidates()), default=0)
    paused = sum(end - start for start, end in store.journal.breaks() if end <= last)
    rows = [
        ("Model", account.models or ("" if account.is_used else "none, so nothing was spent")),
        ("Spent", account.in_full() if account.is_used else ""),
        ("Search time", _duration(max(0, last - progress.created - paused))),
        ("Started", _when(progress.created)),
        ("State", f"{progress.state}: {progress.reason}" if progress.reason else progress.state),
    ]
    return [(name, text) for name, text in rows if text]


def _when(seconds: float) -> str:
    """Its readers may be anywhere."""
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds))


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"
