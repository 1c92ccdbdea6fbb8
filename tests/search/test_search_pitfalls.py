"""Ways in which other evolutionary search tools have failed their users."""

from collections import Counter

from engine.agent.evidence import examples
from tests.conftest import open_store, until
from tests.support.model_server import HttpError
from tests.support.scripted_model import SONNET, configure, model_fixture  # noqa: F401
from tests.support.sessions import session_fixture  # noqa: F401
from tests.support.table import TableCascade, timed

OPUS = "claude-opus-5-6"


def test_stop_does_not_wait_for_a_retry(session, model):
    model.always["directive"] = HttpError(429, "Slow down", retry_after=100)
    session.start(*model.flags, candidates=3)
    until(lambda: session.read(lambda store: store.calls.health().outage))
    assert session("stop") == "s is stopped\n"
    assert session.log("stopped") == ["stopped: a person asked for it"]  # and it was not killed
    assert len(model.asked()) == 1


def test_a_model_is_shown_code_of_its_own_island_alone(session):
    session.start("--pin", "backend=gin,placement=deferred", candidates=8, manner="--headless")
    assert not session.log("migration")
    with open_store() as store:
        for draft in store.candidates()[-2:]:
            shown = examples(store, draft, store.source(draft.id))
            assert {each.candidate.island for each in shown} - {None} == {draft.island}


def test_a_lucky_measurement_neither_wins_nor_migrates(session, monkeypatch):
    usual = TableCascade.evaluate

    def evaluate(cascade, source, to_beat, trusted):
        outcome = usual(cascade, source, to_beat, trusted)
        if len(cascade.evaluated) == 6:
            outcome = timed(0.1)
            if outcome.score > to_beat:  # as every cascade does
                outcome.measurements += timed(5).measurements
        return outcome

    monkeypatch.setattr(TableCascade, "evaluate", evaluate)
    session.start(candidates=12, manner="--headless")
    lucky = session.candidate(session.order()[6])
    assert (lucky.score, lucky.visits) == (0.8, ())
    assert session.status()["best"]["id"] != lucky.id
    assert session.log("migration")


def test_a_resume_with_other_models_goes_on_counting(session, model):
    configure(summary_interval=0)
    session.start(*model.flags, candidates=3, manner="--headless")
    before = session.listed()
    session("resume", "--model", OPUS, "--candidates", 6, "--headless")
    after = session.listed()
    assert (after[:3], len(after)) == (before, 6)
    assert Counter(each["origin"] for each in after)["seed"] == 1
    assert {each["model"] for each in before} == {None, SONNET}
    assert {each["model"] for each in after[3:]} - {None} == {OPUS}


def test_the_evaluator_is_handed_the_text_that_is_stored(session, table):
    session.start(candidates=5, manner="--headless")
    assert table[-1].evaluated == [session.source(each) for each in session.order()[1:]]
