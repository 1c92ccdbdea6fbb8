"""A person acts at the engine's least convenient moment."""

import signal
import time
from contextlib import suppress
from functools import partial
from random import Random

import psutil
import pytest

from engine.config import Review
from engine.errors import InputError
from engine.session import lifecycle
from engine.steer import review, rules, seeding, settings, undo, veto
from engine.store import standings
from engine.store.records import State
from tests.conftest import open_store, until
from tests.support.sessions import session_fixture  # noqa: F401
from tests.support.table import TableCascade


def test_review_is_turned_on_while_builds_are_started(session, monkeypatch):
    """That takes away the code of those that are queued."""

    def prepare(cascade, source, is_probe=False):
        with open_store() as store:
            if (queued := store.find(source)) and queued.id == 3:
                settings.set_review(store, Review.DIRECTIVES)

    def approve_all(observer, reason):
        with open_store() as store:
            review.approve(store, review.awaiting(store))

    monkeypatch.setattr(TableCascade, "prepare", prepare)
    monkeypatch.setattr("cuco_tui.cli.progress.LiveProgress.waiting", approve_all)
    session.start(candidates=5, manner="--headless")
    assert session.steering() == ["set review to directives", "approved #3, #4, #5"]
    assert session.order() == [1, 2, 3, 4, 5]


def test_a_pause_is_not_lost_when_the_work_ends_first(session, monkeypatch):
    adopt_seed, heard = TableCascade.adopt_seed, []

    def end_as_it_comes(cascade):
        with open_store() as store:
            store.change_controls(halt=State.PAUSED)
        before = signal.signal(signal.SIGUSR1, lambda *_: heard.append(True))
        until(lambda: heard)
        signal.signal(signal.SIGUSR1, before)
        return adopt_seed(cascade)

    monkeypatch.setattr(TableCascade, "adopt_seed", end_as_it_comes)
    monkeypatch.setattr(TableCascade, "evaluate", lambda *_: until(lambda: False))
    session("run", "moe", "--link", "pcie", "--headless", code=3)  # generation 0 follows at once
    assert (session.order(), session.ids("queued")) == ([1], [2])


@pytest.mark.parametrize("by_command", [False, True])
def test_a_resume_is_not_lost_to_a_pause_under_way(session, monkeypatch, by_command):
    session.hold(candidates=5)
    engine, wait = psutil.Process(session.status()["pid"]), lifecycle._wait
    with open_store() as store, store.transaction():  # so that it is not frozen holding the store
        engine.suspend()
        until(lambda: engine.status() == psutil.STATUS_STOPPED)
        store.change_controls(halt=State.PAUSED)

    def wake_and_wait(*arguments):
        engine.resume()
        return wait(*arguments)

    monkeypatch.setattr(lifecycle, "_wait", wake_and_wait)
    if by_command:
        session("resume", "--detach")
    else:
        session.read(lifecycle.resume_detached)
    assert session.log("paused", "resume") == ["paused: a person asked for it", "resumed"]
    session.pace.release()
    session.reach("finished")


def random_action(rng, store):
    """Mostly aimed at the queue, where the engine is at work too."""
    everyone = store.candidates()
    number = rng.choice(standings.queue(everyone) * 3 + everyone[-12:]).id
    island = rng.randint(0, min(3, store.controls().islands))
    chunks, backend = {"chunks": rng.randint(2, 64)}, {"backend": rng.choice(["gin", "lsa"])}
    actions = [
        partial(review.approve, store, [number]),
        partial(review.approve, store, review.awaiting(store)),
        partial(review.reject, store, [number]),
        partial(review.promote, store, [number]),
        partial(veto.veto, store, number),
        partial(veto.unveto, store, number),
        partial(rules.pin, store, backend, rng.choice([None, island])),
        partial(rules.pin_like, store, number, island),
        partial(rules.unpin, store, [], rng.choice([None, island])),
        partial(seeding.seed_directive, store, island, backend | chunks),
        partial(seeding.seed_candidate, store, island, number),
        partial(seeding.approve_changed, store, number, chunks),
        partial(settings.set_review, store, rng.choice(list(Review))),
        partial(settings.set_budget, store, settings.spoken_for(store) + rng.randint(0, 12)),
    ]
    return rng.choice([*actions, *[partial(undo.undo, store)] * 4])


@pytest.mark.parametrize("seed", range(2))
def test_random_steering_keeps_the_books_straight(session, pace, seed):
    rng = Random(seed)
    pace.take(0.03)
    session.hold(candidates=20)
    pace.release()
    with open_store() as store:
        for _ in range(200):
            with suppress(InputError):
                random_action(rng, store)()
            with store.transaction("DEFERRED"):
                assert standings.committed(store.candidates()) <= store.controls().candidates
                assert store.progress().state != "stopped", store.progress().reason
            lifecycle.resume_detached(store)
            time.sleep(rng.uniform(0, 0.02))
        settings.set_review(store, Review.NONE)
    listed, status = session.finish(), session.status()
    is_spent = len(listed) == status["budget"]["candidates"]
    assert is_spent or status["reason"] == "nothing new is left to try"
    assert session.queue() == []
    events = session.json("log")
    results = [e["candidate"] for e in events if e["kind"] in ("result", "champion", "failure")]
    assert results == session.order()
    assert session.tip("best") == status["best"]["commit"]
    vetoed = set(session.ids("vetoed"))
    assert all(each["id"] in vetoed for each in listed if each["parent"] in vetoed)
