"""The rules' part in a session: what they propose next, and its code."""

from collections.abc import Sequence
from functools import lru_cache, partial

from engine.config import Review
from engine.errors import InputError
from engine.propose.coverage import island_space
from engine.search.population import Member, Option, Population
from engine.search.region import Region, worth_trying
from engine.search.search import Proposal, Space, ask
from engine.session import standings
from engine.session.families import Families, is_fixed
from engine.session.queueing import waiting_status
from engine.session.records import PENDING, Candidate, Controls, Origin, Status
from engine.session.restore import nodes_of
from engine.session.store import Draft, Store
from engine.space.directive import Backend, Directive
from engine.space.legality import refusal
from engine.space.pins import Rule, broken_rule
from engine.space.readback import broken_by_calls
from engine.workload.stages import Schedule

# The pins and bans, and the backends that the target lacks.
_Bounds = tuple[tuple[Rule, ...], tuple[tuple[Backend, str], ...]]
_Closed = frozenset[Directive | None]


class Rules:
    def __init__(self, store: Store, schedule: Schedule | None) -> None:
        self._store, self._schedule = store, schedule
        self._settings = store.setup.config.search
        self._families = Families(store, schedule)
        self._members: dict[int, tuple[Candidate, Member | None]] = {}
        self._written = lru_cache(128)(self._written_region)
        self._open = lru_cache(128)(self._open_region)
        self._fixed = lru_cache(4096)(self._fixed_region)

    def proposal(self) -> Proposal | None:
        controls = self._store.controls()
        settings = self._settings.model_copy(update={"candidates": controls.candidates})
        region = partial(self._region, self._bounds(), _turned_down(self._store.candidates()))
        space = Space(region, self._families.knobs)
        return ask(self._population(controls), space, settings, self._store.setup.seed)

    def add(self, proposal: Proposal | None) -> bool:
        if proposal:
            option, lineage = proposal.option, (proposal.parent.id, proposal.island)
            directive: Directive | None = option.directive
            family: str | None = option.family
            if is_fixed(option.family):
                directive, family = self._families.first(option.family).directive, None
            parts = directive, proposal.rationale, *lineage, family
            status = waiting_status(self._store.controls().review, None)
            self._store.add(Draft(Origin.RULES, *parts, knobs=option.knobs), status)
        return proposal is not None

    def directives(self) -> list[Directive]:
        """Those that any island may try."""
        bounds, islands = self._bounds(), range(self._store.controls().islands)
        return list({d: None for each in islands for d in self._written(bounds, each).directives})

    def write_code(self) -> None:
        store = self._store
        is_gated = store.controls().review is Review.DIRECTIVES
        for each in standings.queue(store.candidates()):
            if each.has_code or each.model or (is_gated and each.stage is Status.AWAITING):
                continue
            source = self._families.write(self._families.option_of(each))
            if twin := store.find(source):
                store.change(each.id, status=Status.DROPPED, reason=f"the same code as #{twin.id}")
            else:
                store.set_source(each.id, source)

    def _bounds(self) -> _Bounds:
        return self._store.controls().rules, tuple(self._store.progress().lacking.items())

    def _region(self, bounds: _Bounds, closed: _Closed, island: int, family: str) -> Region:
        if is_fixed(family):
            return self._fixed(bounds, island, family)
        return self._open(bounds, closed, island)

    def _open_region(self, bounds: _Bounds, closed: _Closed, island: int) -> Region:
        return Region(d for d in self._written(bounds, island).directives if d not in closed)

    def _written_region(self, bounds: _Bounds, island: int) -> Region:
        try:
            allowed = island_space(dict(bounds[1]), bounds[0], island, self._schedule)
        except InputError:  # the session has moved to hardware that lacks what is pinned
            allowed = []
        key = self._store.progress().key
        return Region(worth_trying(allowed, key.ranks, nodes_of(self._store), key.link))

    def _fixed_region(self, bounds: _Bounds, island: int, family: str) -> Region:
        """Its own directive, if that is allowed. One that states none cannot show that it is."""
        (rules, lacking), first = bounds, self._families.first(family)
        directive = self._families.option_of(first).directive
        objection = (
            broken_rule(rules, directive, island)
            or broken_by_calls(rules, self._families.source(family), directive, island)
            or refusal(directive, dict(lacking))
            if first.directive
            else any(each.binds(island) for each in rules)
        )
        return Region([] if objection else [directive])

    def _population(self, controls: Controls) -> Population:
        store = self._store
        candidates = store.candidates()
        population = Population(self._parents(candidates, controls))
        population.modelled_ms = store.forecasts() or {}
        made = [each for each in candidates[1:] if each.stage is not Status.WITHDRAWN]
        proposed = (each for each in made if each.origin is Origin.RULES)
        population.children.update(each.parent for each in proposed if each.parent)
        population.by_models = sum(each.origin is Origin.MODEL for each in made)
        # Where the rules write schedules, theirs for the seed's directive is another program.
        for each in made if self._schedule else (candidates[0], *made):
            if member := self._member(each):
                _learn(population, member.option, each)
        return population

    def _parents(self, candidates: Sequence[Candidate], controls: Controls) -> list[list[Member]]:
        """The rules never overwrite another's schedule. An island with nothing else falls back
        on the founder, unless it is still waiting for a person's seed."""
        boards = standings.fit_islands(candidates, controls.islands, self._settings.islands)
        founder = self._member(standings.founder(candidates))
        seeded = {c.island for c in standings.queue(candidates) if c.origin is Origin.PERSON}
        islands = [list(filter(None, map(self._member, board))) for board in boards]
        for index, members in enumerate(islands):
            is_stuck = all(is_fixed(each.family) for each in members) and index not in seeded
            if founder and is_stuck and founder not in members:
                members.append(founder)
                members.sort(key=lambda each: -each.score)
        return islands

    def _member(self, candidate: Candidate) -> Member | None:
        """None if the rules can change nothing of it. Made once for each version of a candidate,
        since a long session has thousands."""
        known = self._members.get(candidate.id)
        if known is None or known[0] is not candidate:
            directive, knobs, family = self._families.option_of(candidate)
            is_open = not is_fixed(family) or (
                (candidate.has_code or candidate.origin is Origin.RULES)
                and self._families.knobs(family, directive)
            )
            member = Member(candidate.id, directive, candidate.score or 1, family, knobs)
            known = self._members[candidate.id] = candidate, member if is_open else None
        return known[1]


def _turned_down(candidates: Sequence[Candidate]) -> _Closed:
    """These must not come back with other knobs. Where a directive has run, it was only one
    setting of its knobs that a person turned down."""
    refused = (each for each in candidates if each.stage in (Status.REJECTED, Status.DROPPED))
    directives = frozenset(each.directive for each in refused if each.origin is Origin.RULES)
    return directives and directives - {each.directive for each in candidates if each.finished}


def _learn(population: Population, option: Option, candidate: Candidate) -> None:
    scores = population.scores
    population.tried.add(option)
    if not candidate.finished:
        if candidate.status in PENDING:
            population.pending.append(option)
    elif score := candidate.score:
        if score > (scores.get(option) or 0):
            scores[option] = score
    elif not candidate.admitted:
        scores.setdefault(option, None)
