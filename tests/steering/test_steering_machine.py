"""Any order of a person's actions and the engine's steps keeps a session's rules. The engine's
steps are taken by hand, so that a failure can be replayed. test_races.py has a real engine."""

import shutil
from contextlib import closing, suppress
from pathlib import Path

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from engine.config import Review
from engine.errors import InputError
from engine.evaluate.results import Finding, Outcome
from engine.history.history import History
from engine.loop.planner import Planner
from engine.loop.queueing import is_proposal
from engine.session.restore import workload_of
from engine.space.pins import broken_rule
from engine.steer import review, rules, seeding, settings, undo, veto
from engine.store import standings
from engine.store.records import Status
from engine.store.store import Store
from tests.conftest import open_store
from tests.support.properties import examples
from tests.support.table import timed

NUMBER = st.integers(1, 8).map(lambda back: -back)  # counted from the newest candidate
ISLAND = st.integers(0, 3)
PAIR = st.sampled_from([("backend", "gin"), ("backend", "lsa"), ("completion", "signal")])
CHUNKS = st.sampled_from([{"backend": "gin", "chunks": count} for count in (2, 3, 5)])


def action(function, *arguments):
    return st.tuples(st.just(function), *arguments)


def each_of(function):
    return lambda store, number: function(store, [number])


def spare_budget(store, spare):
    return settings.set_budget(store, settings.spoken_for(store) + spare - 1)


ACTIONS = st.one_of(
    *(action(each_of(each), NUMBER) for each in (review.approve, review.reject, review.promote)),
    action(veto.veto, NUMBER),
    action(veto.unveto, NUMBER),
    action(rules.pin, PAIR.map(lambda pair: dict([pair])), st.none() | ISLAND),
    action(rules.ban, PAIR.map(lambda pair: [pair]), st.none() | ISLAND),
    action(rules.unpin, st.just([]), st.none() | ISLAND),
    action(seeding.seed_directive, ISLAND, CHUNKS),
    action(seeding.seed_candidate, ISLAND, NUMBER),
    action(seeding.approve_changed, NUMBER, CHUNKS),
    action(settings.set_review, st.sampled_from(Review)),
    action(spare_budget, st.integers(0, 6)),
)


class Steering(RuleBasedStateMachine):
    def __init__(self, original):
        super().__init__()
        self.store = Store(Path(shutil.copy(original, original.with_name("copy.db"))))
        self.planner = Planner(self.store, workload_of(self.store))
        self.results = {}

    def teardown(self):
        with closing(self.store), closing(Store(self.store.path)) as afresh:
            assert afresh.candidates() == self.store.candidates()

    @rule()
    def plan(self):
        self.planner.plan()
        planned = self.state()
        self.planner.plan()
        assert self.state() == planned

    @rule(ms=st.sampled_from([1, 2, 3, None]), is_unchecked=st.booleans())
    def finish_one_and_start_the_next(self, ms, is_unchecked):
        outcome = timed(ms) if ms else Outcome(Finding("build", "it does not compile"))
        outcome.flags += [Finding("unchecked", "no race check")] * is_unchecked
        for each in (each for each in self.store.candidates() if each.stage is Status.RUNNING):
            if each.is_vetoed:
                self.store.change(each.id, status=Status.QUEUED)
            else:
                self.store.finish(each.id, outcome)
                self.planner.migrate()
        self.planner.plan()
        for each in [each for each in self.store.queue() if each.status is Status.QUEUED][:1]:
            self.store.change(each.id, status=Status.RUNNING)

    @rule(actions=st.lists(ACTIONS, min_size=1, max_size=3))
    def act(self, actions):
        for each in actions:
            self.is_taken(*each)

    @rule(action=ACTIONS)
    def act_and_undo(self, action):
        before = self.decisions()
        if self.is_taken(*action):
            undo.undo(self.store)
            assert self.decisions() == before

    @rule()
    def undo_an_earlier_action(self):
        with suppress(InputError):
            undo.undo(self.store)

    @invariant()
    def the_budget_holds(self):
        assert standings.committed(self.store.candidates()) <= self.store.controls().candidates

    @invariant()
    def a_result_never_changes(self):
        for each in (each for each in self.store.candidates() if each.finished):
            self.results.setdefault(each.id, (each.stage, each.measurement))
        for number, result in self.results.items():
            candidate = self.store.candidate(number)
            assert (candidate.stage, candidate.measurement) == result

    @invariant()
    def a_veto_covers_its_line_and_no_more(self):
        vetoed = set()
        for each in self.store.candidates():
            if each.veto is not None or each.parent in vetoed:
                vetoed.add(each.id)
            assert each.is_vetoed == (each.id in vetoed) or each.stage is Status.WITHDRAWN

    @invariant()
    def the_champion_is_the_best_that_counts(self):
        counting = (each for each in self.store.candidates() if each.score)
        assert self.store.champion() == max(counting, key=lambda each: each.score)

    @invariant()
    def the_queue_obeys_the_controls(self):
        controls = self.store.controls()
        assert self.store.queue() == standings.queue(self.store.candidates())
        for each in filter(is_proposal, self.store.queue()):
            assert each.island < controls.islands
            assert not broken_rule(controls.rules, each.directive, each.island)
            if controls.review is Review.NONE or not each.approved:
                assert (each.status is Status.QUEUED) == (controls.review is Review.NONE)

    def is_taken(self, function, *arguments):
        """A refusal must change nothing."""
        before, ids = self.state(), [each.id for each in self.store.candidates()] * 2
        try:
            function(self.store, *(ids[n] if type(n) is int and n < 0 else n for n in arguments))
        except InputError:
            assert self.state() == before
            return False
        assert self.store.journal.last_undoable() != before[-1]
        return True

    def state(self):
        store = self.store
        return list(store.candidates()), store.controls(), store.journal.last_undoable()

    def decisions(self):
        """What an undo gives back. Proposals that gave way are drawn anew, and a budget may have
        grown for what an undo itself brought back."""
        controls, candidates = self.store.controls(), self.store.candidates()
        kept = [c for c in candidates if c.finished or c.veto is not None]
        places = [(each.id, each.status, each.admitted, each.visits) for each in kept]
        return controls.review, controls.rules, controls.islands, places


def test_any_steering_keeps_the_rules(cuco, repo, table, monkeypatch):
    cuco("run", "moe", "--seed", 1, "--candidates", 4, "--headless")
    with open_store() as store:
        store.change_controls(candidates=14)
        Planner(store, workload_of(store)).plan()
    monkeypatch.setattr(History, "update", lambda _: [])  # the examples would share one branch
    run_state_machine_as_test(
        lambda: Steering(store.path), settings=examples(8, stateful_step_count=25)
    )
