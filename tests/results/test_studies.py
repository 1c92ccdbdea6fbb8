"""`cuco timeline` and `cuco explain`, and the timelines that the engine measures for a model."""

import json
from dataclasses import replace

import pytest

from engine.errors import MachineError
from engine.evaluate.results import Finding, RejectedError
from tests.conftest import ROOT
from tests.support.scripted_model import configure, model_fixture  # noqa: F401
from tests.support.sessions import session_fixture  # noqa: F401
from tests.support.table import TableCascade, table_ms

PINS = "--pin", "backend=gin", "--pin", "placement=tile-pipelined", "--pin", "completion=signal"


@pytest.fixture
def finished(session):
    session.start(*PINS, candidates=4, manner="--headless")
    return session


@pytest.fixture
def printed(cuco):
    return lambda *arguments: json.loads(cuco(*arguments, "--json").stdout)


def with_cascade(monkeypatch, opener):
    monkeypatch.setattr("engine.evaluate.choose.open_cascade", opener)


def test_the_champions_timeline_is_measured_once_and_stored(finished, printed, table):
    best, opened = finished.candidate(finished.status()["best"]["id"]), len(table)
    lanes = printed("timeline")
    assert (lanes["id"], lanes["timing"]) == (best.id, "measured")
    assert lanes["ms"] == table_ms(best.directive)
    assert lanes["tracks"][1]["spans"][0]["bytes"] == 30_000_000
    assert f"#{best.id}. Measured on Paper GPU" in finished("timeline", best.id)
    assert len(table) == opened + 1
    finished("timeline", "--again")
    assert len(table) == opened + 2


def test_an_explanation_is_stored_and_uses_no_budget(finished, printed, table):
    before = finished.listed()
    rows = {row["choice"]: row for row in printed("explain")["rows"]}
    assert rows["completion"]["speedup"] == pytest.approx(1 / 0.9)
    assert rows["placement"]["saved_ms"] > rows["completion"]["saved_ms"] > 0
    opened = len(table)
    assert "1.111x" in finished("explain")
    assert len(table) == opened
    assert finished.listed() == before
    assert "does not differ from generation 0" in finished("explain", 2)


def test_both_work_while_the_engine_is_busy(session, printed):
    running = session.hold(*PINS, results=2)
    assert printed("timeline", 3)["timing"] == "measured"
    assert printed("explain", 3)["rows"]
    assert f"#{running} is running" in session("timeline", running, code=2)
    assert len(session.finish()) == 12


@pytest.mark.parametrize("command", ["timeline", "explain"])
def test_other_hardware_or_none_is_refused(finished, monkeypatch, command):
    def another(workload, *_):
        cascade = TableCascade(workload)
        cascade.key = replace(cascade.key, hardware="Another GPU")
        return cascade

    def none(*_):
        raise MachineError("no GPU is visible", "Check.")

    for opener, words in ((another, "this is Another GPU"), (none, "here no GPU is visible")):
        with_cascade(monkeypatch, opener)
        message = finished(command, code=1)
        assert "s ran on Paper GPU" in message
        assert words in message
        assert ("--modelled" in message) == (command == "timeline")


def test_a_study_holds_only_for_the_hardware_that_it_ran_on(finished):
    finished("timeline", 1)

    def after_moving(store):
        before = store.studies.timeline(1)
        store.set_key(replace(store.progress().key, hardware="Another GPU"), {})
        return bool(before), store.studies.timeline(1)

    assert finished.read(after_moving) == (True, None)


@pytest.fixture
def measured(monkeypatch):
    """The table passes for a card. Returns it."""

    class Measured(TableCascade):
        def __init__(self, workload, *_):
            super().__init__(workload)
            self.key = replace(self.key, timing="measured")

    with_cascade(monkeypatch, Measured)
    return Measured


def test_a_model_is_shown_the_measured_timeline_of_a_new_champion(session, model, measured):
    configure(summary_interval=0)
    session.start(*model.flags, candidates=3, manner="--headless")
    assert "Measured on Paper GPU: a step of 2.400 ms as recorded" in model.asked()[0].turn
    assert session.read(lambda store: store.studies.timeline(store.champion().id))


def test_a_recording_that_fails_only_warns(session, model, measured):
    def fail(self, source):
        raise RejectedError(Finding("hang", "it hung"))

    measured.profile = fail
    session.start(*model.flags, candidates=2, manner="--headless")
    assert session.status()["best"]["id"] == 2
    assert "the timeline of #2 could not be measured: it hung" in session.log("warning")


def test_without_a_model_the_engine_records_nothing(session, measured):
    session.start(candidates=4, manner="--headless")
    assert session.read(lambda store: store.studies.latest()) == 0


@pytest.mark.parametrize(
    "placing",
    [("--profile", "roce"), pytest.param(("--link", "pcie"), marks=pytest.mark.gpu)],
    ids=["emulator", "card"],
)
def test_a_real_session_is_studied(repo, cuco, printed, emulator, placing):
    pins = "--pin", "completion=signal", "--pin", "placement=deferred", "--pin", "backend=gin"
    cuco("run", ROOT / "benchmarks/relay", *placing, *pins, "--candidates", 3, "--headless")
    timing = "modelled" if "roce" in placing else "measured"
    explained, candidate = printed("explain", 3), printed("show", 3)
    completion = next(row for row in explained["rows"] if row["choice"] == "completion")
    assert explained["timing"].startswith(timing)
    assert completion["ms_without"] > 0
    assert timing == "measured" or completion["ms_with"] == pytest.approx(candidate["ms"], 1e-3)
    assert printed("timeline", 3)["timing"] == timing
