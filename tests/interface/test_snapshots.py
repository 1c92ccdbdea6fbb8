"""How the screens look. After a change that is meant, run pytest with --snapshot-update."""

import time

import pytest

from cuco_tui.app import CucoApp
from engine.clock.lanes import Lanes
from engine.doctor import Item
from engine.session.project import Project
from engine.store.records import State
from tests.conftest import open_store
from tests.interface.conftest import Person
from tests.support.pictures import leave_out_web_fonts
from tests.support.stored_calls import fill

SMALL, LARGE = (80, 24), (200, 50)
NOON = 1_767_268_800


@pytest.fixture(autouse=True)
def the_same_everywhere(monkeypatch):
    leave_out_web_fonts(monkeypatch.setitem)
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setenv("COLORTERM", "truecolor")
    monkeypatch.setattr(time, "localtime", time.gmtime)


def settle(state=None):
    """Takes out what differs from run to run, and gives the first and the best a timeline."""
    with open_store() as store:
        store.db.execute("UPDATE session SET unsandboxed = NULL")
        store.db.execute("UPDATE session SET created = ?", NOON)
        store.db.execute("UPDATE events SET time = ? + 10 * id", NOON)
        store.db.execute("UPDATE candidates SET finished = ? + 10 * id WHERE finished", NOON)
        store.db.execute("UPDATE candidates SET git_commit = printf('%040x', id) WHERE admitted")
        compute, overlapped = [[(0.1, 0.4), (1.6, 2.8)]] * 2, [[(0.1, 1.6)]] * 2
        store.set_lanes(1, Lanes("made-up", 4, compute, [[(0.4, 1.6), (2.8, 4)]] * 2))
        after = Lanes("made-up", 1.8, overlapped, [[(0.2, 0.8), (1, 1.8)]] * 2)
        store.set_lanes(store.champion().id, after)
        if state:
            store.set_state(state, None)


@pytest.mark.parametrize(
    ("size", "keys"),
    [
        pytest.param(SMALL, [], id="main"),
        pytest.param(LARGE, [], id="main-wide"),
        pytest.param(SMALL, ["2", "z"], id="islands-zoomed"),
        pytest.param(SMALL, ["slash", *"failed", "enter", "enter"], id="details"),
        pytest.param(SMALL, ["t"], id="timeline"),
        pytest.param(SMALL, ["c"], id="chart"),
        pytest.param(SMALL, ["T"], id="tree"),
        pytest.param(SMALL, ["L"], id="log"),
        pytest.param(SMALL, ["question_mark"], id="help"),
        pytest.param(SMALL, ["p"], id="pins"),
        pytest.param(SMALL, ["v"], id="veto"),
    ],
)
def test_finished(session, snap_compare, size, keys):
    session.start(candidates=20, manner="--headless")
    session.seed_a_failure()
    session("resume", "--headless")
    session("ban", "issuer=thread")
    session("pin", "backend=gin", "--island", 1)
    settle()
    app = CucoApp(Project.find())
    assert snap_compare(app, terminal_size=size, run_before=lambda p: Person(p).press(*keys))


@pytest.mark.parametrize("key", ["t", "E"])
def test_studies(session, snap_compare, key):
    session.start("--pin", "backend=gin", "--pin", "completion=signal", manner="--headless")
    session("timeline")
    session("explain")
    settle()
    app = CucoApp(Project.find())
    assert snap_compare(app, terminal_size=SMALL, run_before=lambda p: Person(p).press(key))


def test_a_dead_engine_with_directives_to_approve(session, snap_compare):
    session.start("--review", "directives")
    session.reach("waiting")
    session("pause")
    settle(State.WAITING)
    assert snap_compare(CucoApp(Project.find()), terminal_size=SMALL)


@pytest.mark.parametrize(
    ("size", "keys"),
    [
        pytest.param(SMALL, ["g"], id="draft"),
        pytest.param((160, 45), ["g", "M"], id="calls"),
        pytest.param(SMALL, ["N"], id="summary"),
    ],
)
def test_with_a_model(session, snap_compare, monkeypatch, size, keys):
    """As if its engine were alive, and stuck in the middle of a reply."""
    session.start(candidates=8, manner="--headless")
    session.read(fill)
    settle(State.RUNNING)
    with open_store() as store:
        store.change_controls(candidates=20)
        store.db.execute("UPDATE session SET activity_since = NULL")
        store.db.execute("UPDATE session SET unsandboxed = 'bubblewrap is not installed'")
        store.db.execute("UPDATE calls SET started = ?1, ended = ?1 + 7 * id", NOON)
        store.db.execute("UPDATE summaries SET time = ?", NOON)
    monkeypatch.setattr("cuco_tui.state.view.has_engine", lambda store: True)
    monkeypatch.setattr("cuco_tui.state.view.live_progress", lambda store: store.progress())
    app = CucoApp(Project.find())
    assert snap_compare(app, terminal_size=size, run_before=lambda p: Person(p).press(*keys))


def test_start(repo, snap_compare, monkeypatch):
    items = [Item("git", True, "2.39"), Item("GPU", False, "none was found", "Use the emulator.")]
    monkeypatch.setattr("engine.doctor.examine", lambda: items)

    async def examined(pilot):
        await Person(pilot).sees("none was found")

    assert snap_compare(CucoApp(Project.find()), terminal_size=SMALL, run_before=examined)
