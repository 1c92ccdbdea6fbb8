"""What the engine keeps up to date as it goes agrees with working it out from all candidates."""

import zlib
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from random import Random

import pytest

from engine.errors import InputError
from engine.evaluate.results import Finding, Outcome
from engine.loop.by_rules import Rules
from engine.loop.families import Families
from engine.loop.lessons import Lessons
from engine.loop.planner import Planner
from engine.search import surrogate
from engine.search.population import Member
from engine.steer.veto import set_veto
from engine.store import standings
from engine.store.calls import Purpose
from engine.store.indexes import Listing
from engine.store.records import PENDING, Origin, Status
from tests.conftest import open_store
from tests.support.stored_calls import add_call
from tests.support.table import timed


@pytest.fixture
def store(repo, table, cuco):
    (repo / ".cuco").mkdir()
    (repo / ".cuco/config.toml").write_text("[search]\nmigration_interval = 2")
    cuco("run", "moe", "--seed", 1, "--candidates", 2, "--headless", "--pin", "contexts=1")
    with open_store() as store:
        store.change_controls(candidates=1000)
        yield store


class Walk:
    """The engine has one connection, and the person who steers has another."""

    def __init__(self, store, person, workload):
        self.store, self.person, self.rng = store, person, Random(1)
        self.planner, self.first_key = Planner(store, workload), store.progress().key

    def step(self):
        steps = self.finish, self.veto, self.lift_veto, self.reject, self.roll_back
        self.rng.choices(steps, (12, 2, 2, 1, 1))[0]()
        self.planner.plan()

    def finish(self):
        failure, ms = Outcome(Finding("mismatch", "")), self.rng.choice((1, 1.5, 2, 3, 5))
        self.store.finish(self.store.queue()[0].id, failure if ms == 5 else timed(ms))
        self.planner.migrate()

    def veto(self):
        set_veto(self.person, self.rng.choice(self.person.candidates()[1:]).id, "")

    def lift_veto(self):
        for each in (c for c in self.person.candidates() if c.veto is not None):
            set_veto(self.person, each.id, None)

    def reject(self):
        self.person.change(self.person.queue()[-1].id, status=Status.REJECTED)

    def roll_back(self):
        with suppress(InterruptedError), self.store.transaction():
            self.finish()
            self.planner.plan()
            raise InterruptedError

    def move(self, hardware):
        self.store.set_key(replace(self.first_key, hardware=hardware), {})


def check_store(store, everyone):
    assert store.queue() == standings.queue(everyone)
    assert store.count() == sum(each.is_counted for each in everyone)
    assert store.committed() == standings.committed(everyone)
    assert store.baselines() == list(filter(standings.is_baseline, everyone))
    boards = standings.fit_islands(everyone, 3, 2)
    assert [list(store.board(index)) for index in range(3)] == boards


def scores_of(everyone, families):
    told = (c for c in everyone[1:] if c.finished and (c.score or not c.admitted))
    return {families.option_of(each): each.score for each in told}


def check_lessons(lessons, families, everyone):
    population, option = lessons.population(), families.option_of
    made = [each for each in everyone[1:] if each.stage is not Status.WITHDRAWN]
    assert set(population.tried) == set(map(option, made))
    assert population.pending == [option(c) for c in made if c.status in PENDING]
    assert population.children == Counter(c.parent for c in made if c.origin is Origin.RULES)
    assert population.scores == scores_of(everyone, families)
    for members, board in zip(
        population.islands, standings.fit_islands(everyone, 2, 2), strict=True
    ):
        fit = board or [standings.founder(everyone)]
        assert list(members) == [
            Member(c.id, option(c).directive, c.score or 1, c.family, c.knobs) for c in fit
        ]
    refused = {each.directive for each in made if each.stage is Status.REJECTED}
    assert lessons.turned_down() == refused - {c.directive for c in everyone if c.finished}


def test_they_agree_through_vetoes_migrations_rollbacks_and_resumes(store, moe):
    schedule = moe.spec.schedule
    families, rules = Families(store, schedule), Rules(store, schedule)
    lessons = Lessons(store, families, True)

    def check():
        with open_store() as resumed:
            check_store(store, everyone := resumed.candidates())
            check_lessons(lessons, families, everyone)

    with open_store() as person:
        walk = Walk(store, person, moe)
        walk.planner.plan()
        for step in range(60):
            walk.step()
            check()
            if step % 20 == 19:
                assert rules.proposal() == Rules(person, schedule).proposal()
        for hardware in ("another card", walk.first_key.hardware):
            walk.move(hardware)
            check()
    everyone = store.candidates()
    assert {each.stage for each in everyone} >= {Status.WITHDRAWN, Status.REJECTED, Status.FAILED}
    assert any(each.visits for each in everyone) and store.db.rollbacks


def test_an_index_outlives_an_entry_that_fails_or_reads_the_store(store):
    troubles = [lambda: store.candidate(99), lambda: store.change(1, priority=7), store.candidates]

    def entry(candidate):
        if troubles:
            troubles.pop(0)()
        return candidate.id, candidate.priority

    listing = Listing(store.roster, entry, lambda each: each[0])
    with pytest.raises(InputError):
        listing.read()
    listing.read()
    assert listing.read() == [(1, 7), (2, 0)]


def test_a_long_search_believes_what_it_would_with_all_scores_and_no_cache(store, moe, monkeypatch):
    monkeypatch.setattr(surrogate, "_LONG_SEARCH", 4)
    monkeypatch.setattr(surrogate, "_NEWS_AT_ONCE", 3)
    monkeypatch.setattr(surrogate, "MOST_KNOWN", 6)
    monkeypatch.setattr("engine.loop.lessons.MOST_KNOWN", 6)
    walk, families = Walk(store, store, moe), Families(store, moe.spec.schedule)
    told, most_left_out = Lessons(store, families, True), 0

    def belief(population):
        fits = surrogate.surrogates(population, families.knobs, False)
        return [dict(zip(each.known, each.expected, strict=True)) for each in fits]

    walk.planner.plan()
    for step in [walk.finish] * 16 + [walk.veto, walk.finish, walk.lift_veto, walk.roll_back] * 2:
        step()
        walk.planner.plan()
        found = belief(population := told.population())
        surrogate._settled.cache_clear()
        whole = replace(population, scores=scores_of(store.candidates(), families), left_out=0)
        assert found == [pytest.approx(each, abs=1e-6) for each in belief(whole)]
        most_left_out = max(most_left_out, population.left_out)
    assert most_left_out > 3


def test_prompts_come_back_whole_and_share_their_sections(store):
    shared = "# Cards\n" + Random(0).randbytes(5000).hex()
    prompts = ["", "\n# ", *(f"{shared}\n# a\n# Task {each}\né\r\n" for each in range(10))]
    for prompt in prompts:
        add_call(store, None, Purpose.SUMMARY, "", prompt=prompt)
    assert [store.calls.prompt(each.id) for each in store.calls.all()] == prompts
    assert store.db.value("SELECT total(length(zlib_text)) FROM passages") < len(shared)
    earlier = {"passages": None, "zlib_prompt": zlib.compress(b"as it was once stored")}
    store.db.update("call_texts", 1, earlier)
    assert store.calls.prompt(1) == "as it was once stored"
