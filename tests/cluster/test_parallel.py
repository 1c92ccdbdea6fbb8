"""Several evaluations at once, and jobs that a cluster takes away."""

import os
import signal
import sys
from collections import Counter

import psutil
import pytest

from engine.errors import JobLostError
from engine.store.store import digest
from tests.conftest import ROOT, until
from tests.support.sessions import session_fixture  # noqa: F401
from tests.support.slots import Signs, SlotCascade, open_meeting

RELAY = ROOT / "benchmarks/relay"


@pytest.fixture
def signs(pace, monkeypatch):
    command = sys.executable, "-P", "-m", "tests.support.slots"
    monkeypatch.setattr("engine.session.lifecycle.ENGINE", command)
    return Signs()


def hold(session, signs, *options, slots=2):
    """Starts it, and returns once every slot is in the middle of an evaluation."""
    signs.put("hold")
    session.start("--parallel", slots, *options)
    return in_hand(session, signs, slots)


def in_hand(session, signs, slots):
    """The candidates, by slot."""

    def every_slots():
        running = {digest(session.source(each)): each for each in session.ids("running")}
        latest = {each["slot"]: each["source"] for each in signs.notes("begins", has_limit=True)}
        found = [running.get(latest.get(each)) for each in range(slots)]
        return len(set(found) - {None}) == slots <= len(session.hanging()) and found

    return until(every_slots)


def finish(session, signs):
    signs.remove("hold")
    return session.finish()


def check_each_ran_once(session, signs, count=12):
    candidates = [each for each in session.candidates() if each.finished]
    assert len(candidates) == session.status()["candidates"] == count
    ended = Counter(each["source"] for each in signs.notes("ends"))
    assert ended == {digest(session.source(each.id)): 1 for each in candidates[1:]}
    assert len(session.log("result", "champion", "failure")) == count
    session.check_git()


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_three_run_at_once_and_what_is_shared_is_done_once(session, signs):
    numbers = " ".join(f"#{each}" for each in sorted(hold(session, signs, slots=3)))
    until(lambda: session.status()["activity"] == f"evaluating {numbers}")
    assert numbers in session("status")
    finish(session, signs)
    check_each_ran_once(session, signs)
    assert sorted(each["slot"] for each in signs.notes("adopts")) == [0, 1, 2]
    assert len(signs.notes("limit")) == 1
    zero, *others = signs.notes("begins")
    assert all(each["has_limit"] for each in others)
    # Else a new champion would not be measured a second time.
    assert all(each["to_beat"] for each in (zero, *others))
    prepared = Counter(each["source"] for each in signs.notes("prepares"))
    assert {prepared[each["source"]] for each in others} <= {0, 1}


def test_where_the_seed_is_not_timed_every_slot_has_generation_zero_as_its_baseline(session, signs):
    hold(session, signs, "--link", "pcie")
    finish(session, signs)
    assert {each["baseline"] for each in signs.notes("begins")} == {digest(session.source(2))}
    assert len(session.log("result", "champion", "failure")) == 12


def test_a_veto_cancels_only_its_own_evaluation(session, signs):
    vetoed, spared = hold(session, signs)
    session("veto", vetoed)
    until(lambda: len(signs.notes("begins", slot=0, has_limit=True)) == 2)
    assert in_hand(session, signs, 2)[1] == spared
    assert [each["slot"] for each in signs.notes("closes")] == [0]
    assert session.log("cancelled") == [f"#{vetoed} was cut short"]
    finish(session, signs)
    assert session.candidate(spared).finished and not session.candidate(vetoed).finished


def test_a_slot_in_a_queue_holds_up_neither_a_pause_nor_the_others_nor_the_end(session, signs):
    signs.put("hold", "queued-0")
    session.start("--parallel", 2)
    until(lambda: session.hanging() and signs.notes("asks", slot=0))
    until(lambda: session.status()["activity"] == "evaluating #3; starting (slot 0)")
    session("pause")
    assert signs.notes("closes", slot=1), "the engine had to be killed"
    assert all(is_gone(each["pid"]) for each in signs.notes("asks")) and not session.hanging()
    finish(session, signs)
    check_each_ran_once(session, signs)
    assert not signs.notes("opens", slot=0)


def test_the_only_slot_can_be_stopped_in_a_queue(session, signs):
    signs.put("queued-0")
    session.start()
    until(lambda: signs.notes("asks"))
    session.read(lambda store: store.change_controls(halt="stopped"))  # `stop` would go on to kill
    session.reach("stopped")


def test_a_kill_leaves_nothing_running_and_a_resume_may_have_other_slots(session, signs):
    hold(session, signs)
    assert "`cuco pause` first" in session.refuses("resume", "--parallel", 3)
    session.kill()
    until(lambda: not session.hanging() and all(is_gone(n["pid"]) for n in signs.notes("asks")))
    session("resume", "--detach", "--parallel", 3)
    in_hand(session, signs, 3)
    finish(session, signs)
    check_each_ran_once(session, signs)
    assert len(signs.notes("limit")) == 1


@pytest.mark.parametrize("slots", [1, 2])
def test_a_lost_job_costs_its_candidate_nothing(session, signs, slots):
    lost, *others = hold(session, signs, slots=slots)
    signs.put("pre-empt-once-0", "free-0")
    until(lambda: len(signs.notes("begins", slot=0, has_limit=True)) == 2)
    assert in_hand(session, signs, slots) == [lost, *others]
    whose = "slot 0: " * (slots > 1)
    assert session.log("warning") == [
        f"{whose}job 7 was pre-empted. #{lost} goes back to the queue"
    ]
    finish(session, signs)
    check_each_ran_once(session, signs)


@pytest.mark.parametrize("slots", [1, 2])
def test_jobs_that_are_lost_again_and_again_pause_the_session(session, signs, slots):
    signs.put("pre-empt-0", "queued-1")
    session.start("--parallel", slots)
    session.reach("paused")
    (ending,) = session.log("paused")
    assert f"{JobLostError.tries} jobs in a row were lost: job 7 was pre-empted" in ending
    assert "`cuco resume`" in ending
    assert len(signs.notes("opens")) == JobLostError.tries and session.order() == [1, 2]


def test_a_slot_with_another_card_is_retired_unless_all_have_it(session, signs):
    signs.put("hold", "other-card-0")
    session.start("--parallel", 2)
    (warning,) = until(lambda: session.log("warning"))
    assert "slot 0 is not used: it has Other GPU" in warning and "from Paper GPU" in warning
    finish(session, signs)
    assert not signs.notes("adopts", slot=0) and session.progress().key.hardware == "Paper GPU"

    signs.put("hold", "other-card-1", "free-0", "free-1")
    session("resume", "--detach", "--candidates", 14)
    session.reach("finished")
    assert session.progress().key.hardware == "Other GPU" and len(session.log("warning")) == 2
    assert session.candidate(2).measurement and session.status()["candidates"] == 14


def test_an_error_in_one_slot_stops_them_all_and_names_it(session, signs):
    hold(session, signs)
    signs.put("broken-1", "free-1")
    session.reach("stopped")
    ending = "stopped: slot 1: the card fell off the bus\nReseat it.\nXid 79"
    assert session.log("stopped") == [ending]
    assert session.order() == [1, 2] and not session.ids("running") and not session.hanging()


def test_a_slot_whose_process_is_killed_is_reported(session, signs):
    hold(session, signs)
    os.kill(signs.notes("opens", slot=1)[0]["pid"], signal.SIGKILL)
    session.reach("stopped")
    assert session.progress().reason.startswith("slot 1: its process was ended by signal 9")
    until(lambda: not session.hanging())


def test_a_seed_that_fails_is_recorded_once(session, signs, monkeypatch):
    monkeypatch.setattr("engine.evaluate.choose.open_cascade", SlotCascade)
    signs.put("bad-seed-0", "bad-seed-1")
    said = session("run", "moe", "--parallel", 2, "--headless", code=2)
    assert "no such type" in said and len(session.log("failure")) == 1


def test_slots_wait_for_approval_and_then_take_one_each(session, signs):
    signs.put("hold")
    session.start("--parallel", 2, "--review", "diffs")
    session.reach("waiting")
    first, second, *_ = session.awaiting(2)
    for each in (first, second):
        session("approve", each)
    assert sorted(in_hand(session, signs, 2)) == [first, second]
    until(lambda: session.progress().state == "running")
    signs.remove("hold")
    until(lambda: len(session.order()) == 4 and session.progress().state == "waiting")


def test_the_clock_surveys_once_for_all_slots(session, signs, emulator, repo, monkeypatch):
    monkeypatch.setattr("engine.evaluate.choose.open_cascade", SlotCascade)
    (repo / ".cuco").mkdir()
    (repo / ".cuco/config.toml").write_text("[search]\nmodelled = 1\nclock_wait = 600\n")
    signs.put("measured")
    session.start("--parallel", 2, workload=RELAY, candidates=4, manner="--headless")
    (survey,) = session.log("clock")
    assert "modelled 1 options" in survey and session.status()["candidates"] == 4


def test_two_overlap_on_the_emulator(session, signs, emulator, monkeypatch):
    monkeypatch.setattr("engine.evaluate.choose.open_cascade", open_meeting)
    session.start(
        "--parallel", 2, "--target", "emulator", workload=RELAY, candidates=4, manner="--headless"
    )
    assert signs.is_up("here-0") and signs.is_up("here-1")
    seed, *others = listed = session.listed()
    assert [each["status"] for each in listed] == ["verified"] * 4
    assert [each["score"] * each["ms"] for each in others] == pytest.approx([seed["ms"]] * 3)
    session.check_git()
