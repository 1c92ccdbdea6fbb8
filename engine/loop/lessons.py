"""What the search is told of a session's candidates."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from engine.config import MAX_ISLANDS
from engine.loop.families import Families, is_fixed
from engine.search.population import Member, Option, Population
from engine.search.surrogate import MOST_KNOWN, news_among
from engine.space.directive import Directive
from engine.store import standings
from engine.store.indexes import Listing, Tally
from engine.store.records import SEED_ID, Candidate, Origin, Status
from engine.store.store import Store


class _Result(NamedTuple):
    id: int
    option: Option
    score: float | None  # None is a failure


class Lessons:
    def __init__(self, store: Store, families: Families, has_schedule: bool) -> None:
        self._store, self._families, self._has_schedule = store, families, has_schedule
        self._tried = Tally(store.roster, self._option)
        self._latest = Listing(store.roster, self._result, attrgetter("id"))
        self._best = Listing(store.roster, self._result, standings.best_first)
        self._board = lru_cache(MAX_ISLANDS)(self._new_board)
        self._spent, self._losses = set[tuple[str, Hashable]](), 0

    def population(self) -> Population:
        """It holds until the candidates next change."""
        store, tried = self._store, self._tried.read()
        if self._losses != self._tried.losses:
            self._spent, self._losses = set(), self._tried.losses
        unfinished = sorted((c for c in store.queue() if not c.finished), key=attrgetter("id"))
        scores = self._scores()
        return Population(
            islands=self._parents(),
            tried=tried.keys(),
            scores=scores,
            left_out=len(self._latest.read()) - len(scores),
            pending=list(filter(None, map(self._option, unfinished))),
            children=store.tally(_parent_by_rules),
            by_models=store.count_of(_is_by_a_model),
            modelled_ms=store.forecasts() or {},
            spent=self._spent,
        )

    def turned_down(self) -> frozenset[Directive | None]:
        """These must not come back with other knobs. Where a directive has run, it was only one
        setting of its knobs that a person turned down."""
        run = self._store.tally(_directive_run)
        return frozenset(each for each in self._store.tally(_directive_refused) if each not in run)

    def _scores(self) -> dict[Option, float | None]:
        """Of a long session, only those that the surrogate would keep."""
        results, half = self._latest.read(), MOST_KNOWN // 2
        if (settled := len(results) - news_among(len(results))) > MOST_KNOWN:
            last = results[settled - 1].id
            best = islice((each for each in self._best.read() if each.id <= last), half)
            results = sorted([*best, *results[settled - half :]], key=attrgetter("id"))
        scores: dict[Option, float | None] = {}
        for _, option, score in results:
            scores[option] = max(score or 0, scores.get(option) or 0) or None
        return scores

    def _parents(self) -> list[Sequence[Member]]:
        """The rules never overwrite another's schedule. An island with nothing else falls back
        on the founder, unless it is still waiting for a person's seed."""
        store, founder = self._store, self._member(standings.founder(self._store.baselines()))
        seeded = {each.island for each in store.queue() if each.origin is Origin.PERSON}
        islands = []
        for index in range(store.controls().islands):
            members = self._board(index, store.founder_of(index)).read()
            is_stuck = all(is_fixed(each.family) for each in members) and index not in seeded
            if founder and is_stuck and founder not in members:
                members = sorted([*members, founder], key=lambda each: -each.score)
            islands.append(members)
        return islands

    def _new_board(self, island: int, founder: int | None) -> Listing[Member]:
        def entry(each: Candidate) -> Member | None:
            return self._member(each) if standings.if_fit_on(island, founder, each) else None

        return Listing(self._store.roster, entry, standings.best_first)

    def _member(self, candidate: Candidate) -> Member | None:
        """None if the rules can change nothing of it."""
        directive, knobs, family = self._families.option_of(candidate)
        is_open = not is_fixed(family) or (
            (candidate.has_code or candidate.origin is Origin.RULES)
            and self._families.knobs(family, directive)
        )
        score = candidate.score or 1
        return Member(candidate.id, directive, score, family, knobs) if is_open else None

    def _option(self, candidate: Candidate) -> Option | None:
        """Where the rules write schedules, theirs for the seed's directive is another program."""
        if candidate.stage is Status.WITHDRAWN or (candidate.id == SEED_ID and self._has_schedule):
            return None
        return member.option if (member := self._member(candidate)) else None

    def _result(self, candidate: Candidate) -> _Result | None:
        is_telling = candidate.finished and (candidate.score or not candidate.admitted)
        option = self._option(candidate) if is_telling else None
        return _Result(candidate.id, option, candidate.score) if option else None


def _parent_by_rules(candidate: Candidate) -> int | None:
    is_made = candidate.origin is Origin.RULES and candidate.stage is not Status.WITHDRAWN
    return candidate.parent if is_made else None


def _is_by_a_model(candidate: Candidate) -> bool:
    return candidate.origin is Origin.MODEL and candidate.stage is not Status.WITHDRAWN


def _directive_run(candidate: Candidate) -> Directive | None:
    return candidate.directive if candidate.finished else None


def _directive_refused(candidate: Candidate) -> Directive | None:
    is_refused = candidate.stage in (Status.REJECTED, Status.DROPPED)
    return candidate.directive if is_refused and candidate.origin is Origin.RULES else None
