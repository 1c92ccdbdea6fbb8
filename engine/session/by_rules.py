"""The rules' part in a session: what they propose next, and its code."""

from collections.abc import Sequence

from engine.config import Review
from engine.errors import InputError
from engine.propose.coverage import island_space
from engine.propose.lowering import lower
from engine.search.population import Member, Population
from engine.search.search import Proposal, ask
from engine.session import standings
from engine.session.queueing import waiting_status
from engine.session.records import PENDING, Candidate, Controls, Origin, Status
from engine.session.store import Draft, Store
from engine.space.directive import Backend, Directive
from engine.workload.stages import Schedule


class Rules:
    def __init__(self, store: Store, schedule: Schedule | None) -> None:
        self._store, self._schedule = store, schedule
        self._settings = store.setup.config.search
        self._members: dict[int, tuple[Candidate, Member]] = {}

    def proposal(self) -> Proposal | None:
        if not self._schedule:
            return None
        controls = self._store.controls()
        settings = self._settings.model_copy(update={"candidates": controls.candidates})
        spaces = [self._space(controls, island) for island in range(controls.islands)]
        return ask(self._population(controls), spaces, settings, self._store.setup.seed)

    def add(self, proposal: Proposal | None) -> bool:
        if proposal:
            lineage = proposal.parent.id, proposal.island, proposal.parent.family
            draft = Draft(Origin.RULES, proposal.directive, proposal.rationale, *lineage)
            self._store.add(draft, waiting_status(self._store.controls().review, None))
        return proposal is not None

    def _space(self, controls: Controls, island: int) -> list[Directive]:
        try:
            return island_space(
                self._store.progress().lacking, controls.rules, island, self._schedule
            )
        except InputError:  # the session has moved to hardware that lacks what is pinned
            return []

    def write_code(self) -> None:
        store = self._store
        is_gated = store.controls().review is Review.DIRECTIVES
        for each in standings.queue(store.candidates()):
            if each.has_code or each.model or (is_gated and each.stage is Status.AWAITING):
                continue
            assert self._schedule and each.directive and each.parent
            source = lower(store.source(each.parent), self._schedule, each.directive)
            if twin := store.find(source):
                store.change(each.id, status=Status.DROPPED, reason=f"the same code as #{twin.id}")
            else:
                store.set_source(each.id, source)

    def _population(self, controls: Controls) -> Population:
        candidates = self._store.candidates()
        population = Population(self._parents(candidates, controls))
        made = [each for each in candidates[1:] if each.stage is not Status.WITHDRAWN]
        proposed = (each for each in made if each.origin is Origin.RULES)
        population.children.update(each.parent for each in proposed if each.parent)
        population.by_models = sum(each.origin is Origin.MODEL for each in made)
        _learn(population, made)
        return population

    def _parents(self, candidates: Sequence[Candidate], controls: Controls) -> list[list[Member]]:
        """The rules never overwrite another's schedule. An island with nothing else falls back
        on the founder, unless it is still waiting for a person's seed."""
        boards = standings.fit_islands(candidates, controls.islands, self._settings.islands)
        founder = standings.founder(candidates)
        seeded = {c.island for c in standings.queue(candidates) if c.origin is Origin.PERSON}
        return [
            [self._member(each) for each in board if each.family is not None]
            or ([] if index in seeded else [self._member(founder)])
            for index, board in enumerate(boards)
        ]

    def _member(self, candidate: Candidate) -> Member:
        """Made once for each version of a candidate, since a long session has thousands."""
        known = self._members.get(candidate.id)
        if known is None or known[0] is not candidate:
            directive = candidate.directive or Directive.of(backend=Backend.HOST)
            member = Member(candidate.id, directive, candidate.score or 1, candidate.family or "")
            known = self._members[candidate.id] = candidate, member
        return known[1]


def _learn(population: Population, candidates: Sequence[Candidate]) -> None:
    scores = population.scores
    for each in candidates:
        if (directive := each.directive) is None or each.family is None:
            continue
        population.tried.add((each.family, directive))
        if not each.finished:
            if each.status in PENDING:
                population.pending.append(directive)
        elif score := each.score:
            if score > (scores.get(directive) or 0):
                scores[directive] = score
        elif not each.admitted:
            scores.setdefault(directive, None)
