"""Decides when it is a model's turn, and what it is to start from."""

import math
from collections.abc import Sequence
from random import Random

from engine.agent.outage import available_models
from engine.search import bandit
from engine.search.population import Member, cell_of, elites
from engine.search.selection import SELECTIONS
from engine.space.directive import Backend, Directive
from engine.space.pins import broken_rule
from engine.store import standings
from engine.store.records import PENDING, SEED_ID, Candidate, Operator, Origin, Status
from engine.store.store import Draft, Store

_HOST = Directive.of(backend=Backend.HOST)


class Turn:
    """One choice, made from the store as it is now."""

    def __init__(self, store: Store) -> None:
        self._store, self._settings = store, store.model_settings()
        self._controls, self._candidates = store.controls(), store.candidates()
        self._pulls = _pulls(self._candidates)
        self._rng = Random(f"{store.setup.seed}:bandit:{len(self._candidates)}")

    def proposer(self, rules_can: bool) -> str | None:
        """None if the next turn must wait, or there is none."""
        settings, health = self._settings, self._store.calls.health()
        drafts = sum(each.stage is Status.QUEUED for each in self._store.drafts())
        models = available_models(health, settings)
        if not models or (health.outage and drafts):
            return bandit.RULES if rules_can and (not models or self._spare() > 0) else None
        proposers = [*models, *[bandit.RULES] * rules_can]
        chosen = bandit.choose_proposer(self._pulls, proposers, settings.min_share, self._rng)
        return None if chosen != bandit.RULES and drafts >= settings.parallel else chosen

    def draft(self, model: str) -> Draft | None:
        """None while every island is waiting for a person's seed."""
        count = self._controls.islands
        turn = sum(each.proposer != bandit.RULES for each in self._pulls)
        for island in ((turn + step) % count for step in range(count)):
            if parents := self._parents(island):
                return self._draft(model, island, parents)
        return None

    def _draft(self, model: str, island: int, parents: list[Member]) -> Draft:
        search = self._store.setup.config.search
        exploring = len(self._pulls) < search.explore_share * self._controls.candidates
        children = self._store.tally(_parent_of)
        select = SELECTIONS[search.selection]
        parent = select(elites(parents) if exploring else parents, children, self._rng)
        mates = [m for m in elites(parents) if cell_of(m.directive) != cell_of(parent.directive)]
        operator = Operator(bandit.choose_operator(self._pulls, exploring, bool(mates), self._rng))
        mate = select(mates, children, self._rng).id if operator is Operator.CROSSOVER else None
        lineage = parent.id, island, None
        return Draft(Origin.MODEL, None, "", *lineage, model=model, operator=operator, mate=mate)

    def _parents(self, island: int) -> list[Member]:
        queue, board = self._store.queue(), self._store.board(island)
        is_seeded = any(each.origin is Origin.PERSON and each.island == island for each in queue)
        fallback = [] if is_seeded else [standings.founder(self._store.baselines())]
        return [
            Member(each.id, each.directive or _HOST, each.score or 1) for each in board or fallback
        ]

    def _spare(self) -> int:
        """The part of the budget that is neither spoken for nor owed to the models."""
        room = self._controls.candidates - self._store.committed()
        models = len(self._settings.models)
        share = models * bandit.least_share(self._settings.min_share, models)
        had = sum(each.proposer != bandit.RULES for each in self._pulls)
        return room - max(0, math.ceil(share * (len(self._pulls) + room)) - had)


def hand_over_drafts(store: Store) -> None:
    """Those of a model that is no longer named go to one that is."""
    models = store.model_settings().models
    for each in (c for c in store.drafts() if c.model not in models):
        if models:
            store.change(each.id, model=models[0])
        else:
            store.withdraw(each.id, "no model is in use")


def repair_due(store: Store) -> Draft | None:
    """For the first of the model's candidates that has failed and has a repair left."""
    candidates, settings = store.candidates(), store.model_settings()
    if not (models := available_models(store.calls.health(), settings)):
        return None
    controls = store.controls()

    def is_allowed(each: Candidate) -> bool:
        is_banned = each.directive and broken_rule(controls.rules, each.directive, each.island)
        return not is_banned and (each.island or 0) < controls.islands

    repaired = store.tally(_repaired)
    for each in (c for c in store.those(_is_broken) if c.id not in repaired):
        if len(_repairs_behind(candidates, each)) < settings.repairs and is_allowed(each):
            model = each.model if each.model in models else models[0]
            rationale = f"Repair of #{each.id}. {first_attempt(candidates, each).rationale}"
            lineage = each.id, each.island, None
            return Draft(
                Origin.MODEL, each.directive, rationale, *lineage, None, model, Operator.REPAIR
            )
    return None


def _parent_of(candidate: Candidate) -> int | None:
    return candidate.parent


def _repaired(candidate: Candidate) -> int | None:
    return candidate.parent if candidate.operator is Operator.REPAIR else None


def _is_broken(candidate: Candidate) -> bool:
    return candidate.origin is Origin.MODEL and candidate.status is Status.FAILED


def first_attempt(candidates: Sequence[Candidate], candidate: Candidate) -> Candidate:
    """Of which it is a repair, or itself."""
    chain = _repairs_behind(candidates, candidate)
    return candidates[(chain[-1].parent or SEED_ID) - 1] if chain else candidate


def _repairs_behind(candidates: Sequence[Candidate], candidate: Candidate) -> list[Candidate]:
    chain = []
    while candidate.operator is Operator.REPAIR and candidate.parent:
        chain.append(candidate)
        candidate = candidates[candidate.parent - 1]
    return chain


def _pulls(candidates: Sequence[Candidate]) -> list[bandit.Pull]:
    """A repair is one more try of the operator that needed it."""
    pulls = []
    for each in candidates:
        if each.origin in (Origin.RULES, Origin.MODEL) and each.is_listed:
            first = first_attempt(candidates, each)
            before = candidates[(first.parent or SEED_ID) - 1].score or 1
            gain = None if each.status in PENDING else math.log(max(1, (each.score or 0) / before))
            pulls.append(bandit.Pull(each.model or bandit.RULES, first.operator, gain))
    return pulls
