"""Detached engines on a real card. Without one, the same steps run on stand-ins for it."""

import os
import secrets
import signal
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import psutil
import pytest

from engine.evaluate.pool import WorkerPool
from engine.machine.gpus import find_gpus
from tests.conftest import ROOT, until
from tests.support import real_engine
from tests.support.real_engine import read_notes
from tests.support.sessions import Session

ON_A_CARD = pytest.param("shared-gpu", marks=pytest.mark.gpu)
BUILD_SECONDS = 600
# No time-out ends a hang before a test has given up on it.
CONFIG = "[measure]\nrounds = 6\ntimeout = 1000\n"
# ptxas removes a loop on a local variable, even a volatile one.
# It keeps counting, or the emulator would end it as a deadlock.
SPIN = """__device__ unsigned long long turns;
__global__ void spin() { while (atomicAdd(&turns, 1ull) != ~0ull) {} }
"""
# Only at the shape that is timed, so that it passes the race check and reaches the card.
HANG = """
    if (s.rows == 64) {
      spin<<<1, 1, 0, stream>>>();
      fclose(fopen("hangs", "w"));
    }
"""


@pytest.fixture
def start(target, cuco, repo, emulator, build_cache, no_engine_left, tmp_path, monkeypatch):
    """Starts a session on the target."""
    (repo / ".cuco").mkdir()
    (repo / ".cuco/config.toml").write_text(CONFIG)
    build_cache.mkdir(exist_ok=True)
    (repo / ".cuco/cache").symlink_to(build_cache)
    (tmp_path / "notes").touch()
    monkeypatch.setenv(real_engine.NOTES, str(tmp_path / "notes"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.setattr("engine.session.lifecycle.ENGINE", real_engine.COMMAND)
    placing = () if target == "stand-in" else ("--target", target)

    def start(name, *options, candidates):
        session = Session(cuco, None, name)
        session.start(*placing, *options, candidates=candidates, workload=ROOT / "benchmarks/relay")
        return session

    return start


@pytest.fixture
def card(target, monkeypatch):
    """Its UUID. A made-up one is this test's own, since its lock is the whole machine's."""
    if target == "shared-gpu":
        yield find_gpus()[0].uuid
        return
    uuid = f"GPU-test-{secrets.token_hex(6)}"
    if target == "stand-in":
        monkeypatch.setenv(real_engine.CARD, uuid)
        monkeypatch.setattr("engine.evaluate.choose.open_cascade", real_engine.open_stand_in)
    yield uuid
    for lock in Path("/tmp").glob(f"cuco-{uuid}*.lock"):
        lock.unlink()


def while_live(session, condition):
    """Waits, but not for an engine that has failed."""
    until(lambda: condition() or not session.progress().state.is_live, BUILD_SECONDS)
    assert condition(), session("log")


def seed_a_hang(session):
    step = "  void step(cudaStream_t stream) {"
    source = session.source(1).replace("struct Schedule {", SPIN + "struct Schedule {")
    Path("hang.cu").write_text(source.replace(step, step + HANG))
    session("seed", "hang.cu")
    return next(each.id for each in session.candidates() if each.origin == "person")


def programs(session):
    """All that its engine has started, but for the guard."""
    found = []
    for each in psutil.Process(session.progress().pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            found += [] if "engine.confine.guard" in each.cmdline() else [each]
    return found


def is_alive(process, name=None):
    with suppress(psutil.NoSuchProcess):
        is_there = process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return is_there and name in (None, process.name())
    return False


def has_marked(process):
    """In its own folder, which is the only one that it can write."""
    with suppress(OSError):
        return Path(f"/proc/{process.pid}/cwd/hangs").exists()
    return False


def hanging_programs(session, number):
    def hangs():  # a stand-in runs no code, and sleeps instead
        return any(has_marked(each) or is_alive(each, "sleep") for each in programs(session))

    while_live(session, lambda: hangs() or session.candidate(number).finished)
    assert session.ids("running") == [number], session("show", number)
    found = programs(session)
    assert any(map(is_alive, found))
    return found


@pytest.mark.parametrize("target", [ON_A_CARD, "emulator", "stand-in"])
def test_a_hang_is_paused_killed_and_vetoed_and_the_search_ends(card, start):
    """One session does it all, since each start costs seconds on a card."""
    session = start("s", "--review", "directives", candidates=5)
    while_live(session, lambda: session.progress().state == "waiting")
    number = seed_a_hang(session)

    running = hanging_programs(session, number)
    assert session("pause") == "s is paused\n"
    until(lambda: not any(map(is_alive, running)))

    session("resume", "--detach")
    running = hanging_programs(session, number)
    os.kill(session.progress().pid, signal.SIGKILL)
    until(lambda: not any(map(is_alive, running)))
    session.reach("stopped")

    session("resume", "--detach")
    running = [each for each in hanging_programs(session, number) if not is_alive(each, "git")]
    engine = session.progress().pid
    session("veto", number)
    until(lambda: not any(map(is_alive, running)))

    session("review", "none")
    while_live(session, lambda: session.progress().state == "finished")
    session.reach("finished")
    assert session.progress().pid == engine
    assert sorted(each["status"] for each in session.listed()) == ["verified"] * 4 + ["vetoed"]
    assert session.log("cancelled") == [f"#{number} was cut short"] * 3
    assert len(session.log("result", "champion", "failure")) == 4
    session.check_git()


@pytest.mark.parametrize("target", [ON_A_CARD, "stand-in"])
def test_two_sessions_never_time_at_once(card, start):
    with WorkerPool(None, [card], 0).turn():  # so that both want the card at the same moment
        sessions = [start(name, candidates=3) for name in "ab"]
        for each in sessions:
            while_live(each, lambda name=each.name: name in {n.session for n in read_notes()})
    for each in sessions:
        while_live(each, lambda session=each: session.progress().state == "finished")
        each.reach("finished")
        assert each.ids("verified") == [1, 2, 3]
        each.check_git()
    timing = [each for each in read_notes() if each.what != "asks"]
    assert [each.what for each in timing] == ["begins", "ends"] * (len(timing) // 2)
    turns = [name for name, _ in groupby(each.session for each in timing)]
    assert len(turns) > 2  # or else one merely ran after the other
