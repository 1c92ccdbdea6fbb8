"""Fills the queue: proposes directives, writes their code, and moves leaders between islands."""

from engine.agent.drafting import Turn, hand_over_drafts, repair_due
from engine.agent.founding import Founder
from engine.agent.outage import is_long_outage
from engine.agent.replies import Reader
from engine.agent.requests import request_calls
from engine.config import Review
from engine.loop.by_rules import Rules
from engine.loop.queueing import reconcile
from engine.machine.provisional import is_provisional
from engine.propose.coverage import cautious_directive
from engine.propose.lowering import lower
from engine.search import bandit
from engine.session.restore import placing_of
from engine.space.directive import Directive
from engine.space.readback import stated_directive
from engine.store import standings
from engine.store.records import SEED_ID, Origin, Status
from engine.store.store import Draft, Store
from engine.workload.load import Workload


class Planner:
    """Planning twice changes nothing, so it does not matter when or how often it happens."""

    def __init__(self, store: Store, workload: Workload) -> None:
        self._store, self._seed, self._schedule = store, workload.seed, workload.spec.schedule
        self._settings = store.setup.config.search
        # The queue includes those in hand, and each further slot has one.
        self._lookahead = self._settings.lookahead + placing_of(store).cluster.parallel - 1
        self._rules = Rules(store, self._schedule)
        self.awaits_limit = self._schedule is not None  # prompts say how far off it is
        self._reader, self._founder = Reader(store, workload), Founder(store, workload.seed)

    def plan(self) -> None:
        with self._store.transaction():
            self._reader.read_replies()
            hand_over_drafts(self._store)
            self._outlast_outage()
            self._add_seed()
            if is_provisional(self._store.progress().key):
                return  # what is legal is not known yet
            self._add_generation_zero()
            reconcile(self._store)
            self._rules.write_code()
            while self._has_room() and self._propose():
                self._rules.write_code()
            if not self.awaits_limit or self._store.progress().limit:
                request_calls(self._store)

    @property
    def awaits_clock(self) -> bool:
        """Where times are measured, nothing is proposed until the clock's survey is stored."""
        store = self._store
        is_wanted = self._schedule and self._settings.modelled
        if not is_wanted or not store.progress().key.is_measured:
            return False
        return store.forecasts() is None and self._is_in_budget()

    def directives(self) -> list[Directive]:
        return self._rules.directives()

    def migrate(self) -> None:
        """Call it with each result. When due, each island's best joins the next in the ring."""
        store, interval = self._store, self._settings.migration_interval
        results = store.count_of(standings.is_result)
        if not interval or not results or results % interval:
            return
        founder, founded = standings.founder(store.baselines()), self._settings.islands
        count = store.controls().islands
        leaders = [next(iter(store.board(index)), None) for index in range(count)]
        for index, best in enumerate(leaders):
            target = (index + 1) % count
            if best and target not in standings.homes(best, founded * (best.id == founder.id)):
                store.set_visits(best.id, {*store.candidate(best.id).visits, target})
                text = f"#{best.id} migrated from island {index} to island {target}"
                store.journal.report("migration", text, best.id)

    def _add_seed(self) -> None:
        store, seed = self._store, self._seed
        if not store.baselines():
            store.add(
                Draft(Origin.SEED, stated_directive(seed), "The workload as given.", source=seed)
            )

    def _add_generation_zero(self) -> None:
        store, seed = self._store, self._seed
        cautious = cautious_directive(store.progress().lacking, store.setup.pins)
        if not cautious or not self._is_in_budget():
            return
        if not self._schedule:
            if draft := self._founder.next_step(cautious):
                store.add(draft)
        elif not standings.baseline(store.baselines(), Origin.FAST_PATH):
            source = lower(seed, self._schedule, cautious)
            if not store.find(source):  # the seed may be that very program
                rationale = "Generation 0: the cautious device-initiated schedule."
                store.add(Draft(Origin.FAST_PATH, cautious, rationale, SEED_ID, source=source))

    def _outlast_outage(self) -> None:
        """When all that is left to do waits for a model that is not coming."""
        store, health = self._store, self._store.calls.health()
        if not is_long_outage(health, store.model_settings()):
            return
        queue = store.queue()
        if not all(each.is_draft and each.stage is Status.QUEUED for each in queue):
            return
        if self._rules.proposal() and queue:
            store.journal.report(
                "warning", "the model has not answered, so the rules take its share"
            )
            for each in queue:
                store.withdraw(each.id, "the model did not answer")
        elif not self._rules.proposal() and (queue or self._is_in_budget()):
            cause = f"the model has not answered: {health.outage}"
            store.pause(cause, "`cuco resume` tries again.")

    def _is_in_budget(self) -> bool:
        return self._store.committed() < self._store.controls().candidates

    def _has_room(self) -> bool:
        """Builds start a fixed number of candidates ahead of the GPU."""
        store, queue = self._store, self._store.queue()
        is_founded = store.baselines()[0].admitted and not any(map(standings.is_baseline, queue))
        if not is_founded or len(queue) >= self._lookahead or self.awaits_clock:
            return False
        # Until the leaders have been measured on new hardware, the islands are empty.
        return not store.those(standings.is_stale) and self._is_in_budget()

    def _propose(self) -> bool:
        store = self._store
        if not store.model_settings().models:
            return self._rules.add(self._rules.proposal())
        if repair := repair_due(store):
            number = store.add(repair)
            store.change(number, approved=Review.DIRECTIVES)  # it is the same directive
            return True
        turn, proposal = Turn(store), self._rules.proposal()
        proposer = turn.proposer(rules_can=proposal is not None)
        if proposer == bandit.RULES:
            return self._rules.add(proposal)
        return bool(proposer and (draft := turn.draft(proposer)) and store.add(draft))
