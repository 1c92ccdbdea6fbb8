"""A repository on a network file system, with the engine on one host and a person on another."""

import os
import signal
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.conftest import until
from tests.support.sessions import session_fixture, with_comment  # noqa: F401

FOLDER = Path(".cuco/sessions/s")
LOCK = FOLDER / "engine.lock"
HOST = socket.gethostname()


@pytest.fixture
def log_in_elsewhere(monkeypatch):
    """Where the engine's lock does not reach, as on GPFS, or on NFS mounted with `local_lock`."""

    def log_in():
        (FOLDER / "unlocked").touch()
        (FOLDER / "unlocked").rename(LOCK)
        monkeypatch.setattr(socket, "gethostname", lambda: f"not-{HOST}")
        monkeypatch.setattr("engine.session.liveness._SILENCE_SECONDS", 3600)

    return log_in


def test_an_engine_on_another_host_is_steered_and_never_doubled(session, log_in_elsewhere):
    session.hold(candidates=5)
    pid = session.status()["pid"]
    log_in_elsewhere()
    os.utime(LOCK, (0, 0))
    until(lambda: session.status()["state"] == "running")  # it shows that it lives, even in a hang
    assert "already running" in session("resume", "--detach")
    assert f"already has an engine, on {HOST}" in session.refuses("resume", "--headless")
    assert session.status()["pid"] == pid
    session("veto", 3)
    until(lambda: session.ids("running") == [4])
    assert session("pause") == "s is paused\n"
    assert not session.hanging()
    assert len(session.finish()) == 5
    assert session.order() == [1, 2, 4, 5]


def test_it_is_dead_only_once_it_has_been_silent(session, log_in_elsewhere, monkeypatch):
    session.hold(candidates=5)
    os.kill(session.status()["pid"], signal.SIGKILL)
    session.reach("stopped")
    log_in_elsewhere()
    assert "already has an engine" in session.refuses("resume", "--headless")
    os.utime(LOCK, (0, 0))
    assert session.status()["reason"] == "the engine died"
    with monkeypatch.context() as patch:  # one that is slow to start is not taken for dead either
        patch.setattr("engine.session.lifecycle.ENGINE", ["true"])
        session("resume", "--detach")
    assert LOCK.stat().st_mtime > 0
    session.reach("stopped")
    session.pace.release()
    session("resume", "--headless")
    assert session.order() == [1, 2, 3, 4, 5]


def test_a_process_here_is_not_killed_for_having_its_pid(session, log_in_elsewhere, monkeypatch):
    monkeypatch.setattr("engine.session.lifecycle._GRACE_SECONDS", 0.2)
    monkeypatch.setattr("engine.session.lifecycle._EXIT_SECONDS", 0.2)
    session.pace.deafen()
    session.hold(candidates=5)
    log_in_elsewhere()
    assert f"on {HOST}) does not end" in session("stop", code=1)
    session.pace.release()
    session.reach("stopped")
    assert session.order() == [1, 2, 3]


def journal_mode(name):
    with closing(sqlite3.connect(FOLDER.with_name(name) / "store.db")) as db:
        return db.execute("PRAGMA journal_mode").fetchone()[0]


def test_neither_shared_memory_nor_inotify_is_relied_on(session, pace, monkeypatch):
    session.another("local").start(candidates=1, manner="--headless")
    monkeypatch.setattr("engine.store.database.on_network", lambda folder, mounts: True)
    pace.go_remote()
    session.hold(candidates=8)
    assert (journal_mode("local"), journal_mode("s")) == ("wal", "delete")
    descriptors = Path(f"/proc/{session.status()['pid']}/fd").iterdir()
    assert not [each for each in descriptors if "inotify" in os.path.realpath(each)]

    Path(".cuco/inbox/mine.cu").write_text(with_comment(session.source(2), "kernels", "table: 0.1"))
    until(lambda: 9 in session.queue())
    session("veto", 3)
    until(lambda: session.ids("running") == [9])
    assert len(session.finish()) == 8
    assert session.candidate(9).status == "verified"
    session.check_git()
