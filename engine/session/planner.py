"""Fills the queue: proposes directives, writes their code, and moves leaders between islands."""

from collections.abc import Sequence

from engine.agent.drafting import Turn, repair_due
from engine.agent.founding import Founder
from engine.agent.outage import has_given_up, pause
from engine.agent.replies import Reader
from engine.agent.requests import request_calls
from engine.config import Review
from engine.errors import InputError
from engine.propose.coverage import cautious_directive, island_space
from engine.propose.lowering import lower
from engine.search import bandit
from engine.search.population import Member, Population
from engine.search.search import Proposal, ask
from engine.session import standings
from engine.session.queueing import reconcile, waiting_status
from engine.session.records import PENDING, SEED_ID, Candidate, Controls, Origin, Status
from engine.session.store import Draft, Store
from engine.space.directive import Backend, Directive
from engine.space.readback import stated_directive
from engine.workload.load import Workload


class Planner:
    """Planning twice changes nothing, so it does not matter when or how often it happens."""

    def __init__(self, store: Store, workload: Workload) -> None:
        self._store, self._seed, self._schedule = store, workload.seed, workload.spec.schedule
        self._settings = store.setup.config.search
        self._members: dict[int, tuple[Candidate, Member]] = {}
        self.awaits_limit = self._schedule is not None  # prompts say how far off it is
        self._reader, self._founder = Reader(store, workload), Founder(store, workload.seed)

    def plan(self) -> None:
        with self._store.transaction():
            self._reader.read_replies()
            self._release_drafts()
            self._add_baselines()
            reconcile(self._store)
            self._write_code()
            while self._has_room() and self._propose():
                self._write_code()
            if not self.awaits_limit or self._store.progress().limit:
                request_calls(self._store)

    def migrate(self) -> None:
        """Call it with each result. When due, each island's best joins the next in the ring."""
        candidates, interval = self._store.candidates(), self._settings.migration_interval
        results = sum(each.island is not None and each.finished is not None for each in candidates)
        if not interval or not results or results % interval:
            return
        boards = self._boards(candidates, self._store.controls())
        for index, board in enumerate(boards):
            target = (index + 1) % len(boards)
            if board and board[0] not in boards[target]:
                leader = self._store.candidate(board[0].id)
                self._store.set_visits(leader.id, {*leader.visits, target})
                text = f"#{leader.id} migrated from island {index} to island {target}"
                self._store.journal.report("migration", text, leader.id)

    def _add_baselines(self) -> None:
        store, seed = self._store, self._seed
        if not store.candidates():
            store.add(
                Draft(Origin.SEED, stated_directive(seed), "The workload as given.", source=seed)
            )
        candidates = store.candidates()
        cautious = cautious_directive(store.progress().lacking, store.setup.pins)
        if not cautious or not self._is_in_budget(candidates):
            return
        if not self._schedule:
            if draft := self._founder.next_step(cautious):
                store.add(draft)
        elif not standings.baseline(candidates, Origin.FAST_PATH):
            source = lower(seed, self._schedule, cautious)
            if not store.find(source):  # the seed may be that very program
                rationale = "Generation 0: the cautious device-initiated schedule."
                store.add(Draft(Origin.FAST_PATH, cautious, rationale, SEED_ID, source=source))

    def _release_drafts(self) -> None:
        """When all that is left waits for a model that is not coming."""
        store, settings, health = (
            self._store,
            self._store.model_settings(),
            self._store.calls.health(),
        )
        queue = standings.queue(store.candidates())
        for each in (each for each in queue if each.is_draft and each.model not in settings.models):
            store.withdraw(each.id, f"{each.model} is no longer in use")
        is_stuck = queue and all(each.is_draft and each.stage is Status.QUEUED for each in queue)
        if not (is_stuck and health.outage and has_given_up(health, settings)):
            return
        if not self._by_rules():
            pause(
                store, f"the model has not answered: {health.outage}", "`cuco resume` tries again."
            )
            return
        store.journal.report("warning", "the model has not answered, so the rules take its share")
        for each in queue:
            store.withdraw(each.id, "the model did not answer")

    def _is_in_budget(self, candidates: Sequence[Candidate]) -> bool:
        budget = self._store.controls().candidates
        return len(candidates) < budget or standings.committed(candidates) < budget

    def _has_room(self) -> bool:
        """Builds start a fixed number of candidates ahead of the GPU."""
        candidates = self._store.candidates()
        queue = standings.queue(candidates)
        is_founded = candidates[0].admitted and not any(map(standings.is_baseline, queue))
        if not is_founded or len(queue) >= self._settings.lookahead:
            return False
        # Until the leaders have been measured on new hardware, the islands are empty.
        return not standings.stale(candidates) and self._is_in_budget(candidates)

    def _propose(self) -> bool:
        store = self._store
        if not store.model_settings().models:
            return self._add(self._by_rules())
        if repair := repair_due(store):
            number = store.add(repair)
            store.change(number, approved=Review.DIRECTIVES)  # it is the same directive
            return True
        turn, proposal = Turn(store), self._by_rules()
        proposer = turn.proposer(rules_can=proposal is not None)
        if proposer == bandit.RULES:
            return self._add(proposal)
        return bool(proposer and (draft := turn.draft(proposer)) and store.add(draft))

    def _by_rules(self) -> Proposal | None:
        if not self._schedule:
            return None
        controls = self._store.controls()
        settings = self._settings.model_copy(update={"candidates": controls.candidates})
        spaces = [self._space(controls, island) for island in range(controls.islands)]
        return ask(self._population(controls), spaces, settings, self._store.setup.seed)

    def _add(self, proposal: Proposal | None) -> bool:
        if proposal:
            lineage = proposal.parent.id, proposal.island, proposal.parent.family
            draft = Draft(Origin.RULES, proposal.directive, proposal.rationale, *lineage)
            self._store.add(draft, waiting_status(self._store.controls().review, None))
        return proposal is not None

    def _space(self, controls: Controls, island: int) -> list[Directive]:
        try:
            return island_space(self._store.progress().lacking, controls.rules, island)
        except InputError:  # the session has moved to hardware that lacks what is pinned
            return []

    def _write_code(self) -> None:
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

    def _boards(self, candidates: Sequence[Candidate], controls: Controls) -> list[list[Candidate]]:
        boards = standings.islands(candidates, controls.islands, self._settings.islands)
        return [[each for each in board if each.score] for board in boards]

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
        founder = standings.founder(candidates)
        seeded = {c.island for c in standings.queue(candidates) if c.origin is Origin.PERSON}
        return [
            [self._member(each) for each in board if each.family is not None]
            or ([] if index in seeded else [self._member(founder)])
            for index, board in enumerate(self._boards(candidates, controls))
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
