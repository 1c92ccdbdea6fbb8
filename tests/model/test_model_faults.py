"""What a session does when its model's provider fails it, and what that costs."""

import errno
import os
from pathlib import Path

import pytest

from tests.conftest import git, until
from tests.support.model_server import (
    ContextOverflow,
    CutOff,
    EmptyBody,
    EndsEarly,
    HttpError,
    Overload,
    Refusal,
    SpendLimit,
)
from tests.support.scripted_model import configure, model_fixture  # noqa: F401
from tests.support.sessions import session_fixture  # noqa: F401


@pytest.fixture(autouse=True)
def no_summaries(repo):
    configure(summary_interval=0)


def run(session, model, *options, candidates=3, code=0):
    flags = "--seed", 1, "--candidates", candidates, "--headless", *model.flags
    return session("run", "moe", *flags, *options, code=code)


def calls(session):
    return session.read(lambda store: store.calls.all())


def spending(session):
    return session.read(lambda store: store.calls.spending())


def billed(model):
    """By the list price, and not by the engine's table."""
    dollars = 2, 10, 2.5, 0.1
    usages = (bill.usage for bill in model.server.billed)
    return sum(count * each for u in usages for count, each in zip(u, dollars, strict=True)) / 1e6


def test_the_cost_is_what_was_billed(session, model):
    run(session, model, candidates=8)
    assert session.status()["spent_usd"] == pytest.approx(billed(model), abs=1e-6)
    assert spending(session).unconfirmed_usd == 0 < billed(model)


def test_the_budget_holds_with_calls_in_flight(session, model):
    """Every reply is as dear as it can be."""
    configure(summary_interval=0, min_share=1, parallel=4)
    model.always["code"] = CutOff("<<<<<<< SEARCH")
    output = run(session, model, "--budget", 1, candidates=20, code=3)
    assert "the budget is spent" in output
    assert "cuco resume --budget" in output
    assert 0.6 < billed(model) <= 1
    assert "too little" in session.refuses("budget", "--budget", 0.5)
    del model.always["code"]
    session("resume", "--budget", 2, "--candidates", 4, "--headless")
    assert [each["status"] for each in session.listed()] == ["verified"] * 4


def test_a_spent_budget_can_be_left_to_the_rules(session, model):
    run(session, model, "--budget", 0.01, candidates=6, code=3)
    assert not model.server.requests
    session("resume", "--model", "none", "--headless")
    assert [each["origin"] for each in session.listed()[2:]] == ["rules"] * 4


def test_a_wrong_key_pauses_at_once(session, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-wrong-key-0123456789")
    assert "key" in run(session, model, code=3)
    assert len(model.server.requests) == 1
    assert (session.status()["state"], spending(session).usd) == ("paused", 0)
    monkeypatch.setenv("ANTHROPIC_API_KEY", model.server.key)
    session("resume", "--headless")
    assert session.candidate(3).stage == "verified"


def test_a_disk_that_fills_while_a_prompt_is_made_pauses(session, model, monkeypatch):
    """On a GPU, making one builds the parent for the emulator, to model its timeline."""

    def fail(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), "the cache")

    with monkeypatch.context() as patch:
        patch.setattr("engine.agent.briefing._lanes", fail)
        assert "Traceback" not in run(session, model, code=3)
    assert "Free some space" in session.status()["remedy"]
    session("resume", "--headless")
    assert session.candidate(3).stage == "verified"


def test_a_spend_limit_is_not_waited_out(session, model):
    model.always["directive"] = SpendLimit()
    assert "limit" in run(session, model, code=3)
    assert len(model.server.requests) == 1


def test_an_outage_backs_off_and_leaves_the_rules_working(session, model):
    model.always["directive"] = HttpError(529, "Overloaded")
    session.start(*model.flags, candidates=10)
    until(lambda: len(session.ids("verified")) >= 7 and len(model.asked()) >= 3)
    first, second, third, *_ = calls(session)
    assert second.started - first.ended >= 1
    assert third.started - second.ended >= 2
    assert (session.status()["state"], spending(session).usd) == ("running", 0)
    del model.always["directive"]
    listed = session.finish()
    assert [each["status"] for each in listed] == ["verified"] * 10
    assert sum(each["origin"] == "model" for each in listed) >= 2


def test_after_a_long_outage_the_rules_take_over(session, model):
    model.always["directive"] = HttpError(429, retry_after=3600)
    run(session, model, candidates=8)
    assert [each["origin"] for each in session.listed()[2:]] == ["rules"] * 6
    assert len(model.server.requests) == 1


def test_a_long_outage_pauses_if_the_rules_have_nothing(session, model):
    model.always["directive"] = HttpError(503, retry_after=3600)
    output = run(session, model, "--pin", "backend=hybrid,placement=tile-fused", code=3)
    assert "the model has not answered" in output


@pytest.mark.parametrize("fault", [CutOff, Overload, EndsEarly])
def test_a_reply_that_breaks_off_is_never_applied(session, model, table, fault):
    """Though what came of it is a whole edit."""
    model.then("code", lambda request: fault(model.usual(request)))
    run(session, model)
    assert "kIdea2" in session.read(lambda store: store.calls.reply(2))
    assert not [source for source in table[-1].evaluated if "kIdea2" in source]
    assert "kIdea3" in session.source(3)
    assert spending(session).usd >= billed(model) - 1e-9
    assert (spending(session).unconfirmed_usd > 0) == (fault is not CutOff)


def test_an_empty_body_is_an_outage(session, model):
    model.then("directive", EmptyBody())
    run(session, model)
    assert [each.state for each in calls(session)] == ["failed", "used", "used"]


def test_a_refusal_is_shown_and_not_asked_again(session, model):
    model.then("directive", Refusal())
    run(session, model)
    assert "the model refused" in session("show", 3)
    assert "frontier_llm" in session.candidate(3).reason
    assert len(session.read(lambda store: store.calls.about(3))) == 1
    assert [each["status"] for each in session.listed()] == ["verified"] * 3


def test_a_prompt_that_is_too_long_is_cut_down_once(session, model):
    model.then("code", ContextOverflow())
    run(session, model)
    full, lean = model.asked("code")
    assert len(lean.system + lean.turn) < 0.7 * len(full.system + full.turn)
    assert session.candidate(3).stage == "verified"


def test_a_model_that_gives_nothing_of_use_is_rested(session, model):
    model.always["directive"] = ContextOverflow()
    run(session, model, candidates=6)
    assert [each["origin"] for each in session.listed()[2:]] == ["rules"] * 4
    assert any("the model rests" in each for each in session.log("warning"))


def test_a_paid_reply_survives_a_kill(session, model):
    """A trigger that never ends holds the engine between storing the reply and using it."""
    hold = model.hold("code")
    session.start(*model.flags, candidates=3)
    until(hold.reached.is_set)
    trap = """CREATE TRIGGER trap BEFORE INSERT ON texts BEGIN SELECT count(*) FROM (
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n); END"""
    session.read(lambda store: store.db.execute(trap))
    hold.release.set()
    until(lambda: calls(session)[-1].state == "replied")
    session.kill()
    session.read(lambda store: store.db.execute("DROP TRIGGER trap"))
    assert not session.candidate(3).has_code
    assert session.finish()[-1]["status"] == "verified"
    assert len(model.server.requests) == 2


def test_a_call_lost_to_a_kill_stays_charged_and_is_asked_again(session, model):
    hold = model.hold("code")
    session.start(*model.flags, candidates=3)
    until(hold.reached.is_set)
    session.kill()
    assert session.finish()[-1]["status"] == "verified"
    assert [each.state for each in calls(session)] == ["used", "failed", "used"]

    assert (
        spending(session).unconfirmed_usd > 20_000 * 10 / 1e6
    )  # all the output that it was allowed


@pytest.mark.parametrize("action", [("pause",), ("veto", 3)])
def test_a_call_that_is_no_longer_wanted_is_ended(session, model, action):
    hold = model.hold("code")
    session.start(*model.flags, candidates=3)
    until(hold.reached.is_set)
    session(*action)
    until(hold.hung_up.is_set)
    until(lambda: calls(session)[1].state == "failed")
    assert not session.candidate(3).has_code


def test_the_key_is_nowhere_even_if_the_server_repeats_it(session, model, repo):
    key = model.server.key
    model.then("directive", HttpError(500, f"no backend for {key}"))
    model.then("code", lambda request: model.usual(request).replace("// table", f"// {key} table"))
    session.start(*model.flags, candidates=3)
    assert session.finish()[-1]["status"] == "verified"
    files = [path for path in Path(".cuco").rglob("*") if path.is_file()]
    texts = session.read(
        lambda s: [s.calls.prompt(c.id) + s.calls.reply(c.id) for c in s.calls.all()]
    )
    assert not [path for path in files if key.encode() in path.read_bytes()]
    assert key not in "".join(texts) + git("log", "-p", "--all")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--model", "my-llama", "--budget", 5), "has no price"),
        (("--base-url", "http://127.0.0.1:9"), "no model is named"),
        (("--model", "m", "--base-url", "http://me:secret@127.0.0.1:9"), "URL"),
        (("--command", "no-such-program"), "no-such-program"),
        (("--command", "'unclosed"), "cannot be read"),
        (("--model", ""), "cannot be a model's name"),
    ],
)
def test_bad_settings_start_no_session(session, flags, message):
    assert message in session("run", "moe", "--headless", *flags, code=2)
    assert not Path(".cuco/sessions").exists()
