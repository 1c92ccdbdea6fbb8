"""A slice of `python -m benchmarks.recovery`, and the faults that need no second process."""

import errno
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from engine import storage
from engine.store.records import State
from tests.conftest import ROOT, git, open_store
from tests.support.sessions import Session
from tests.support.table import TableCascade

STORE = Path(".cuco/sessions/s/store.db")


def campaign(*arguments):
    command = [sys.executable, "-m", "benchmarks.recovery", *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return [line[8:] for line in done.stdout.splitlines() if line.startswith("ok")]


def test_kills_lose_nothing_and_a_planted_bug_is_caught():
    kills, plant = campaign("--kills", "4", "--plants", "best branch")
    assert (kills, "caught as 'branches'" in plant) == ("4 kills", True)


def test_a_full_disk_and_a_read_only_one_lose_nothing():
    mount = "unshare", "--map-root-user", "--mount", "mount", "-t", "tmpfs", "tmpfs", ROOT
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a small disk cannot be mounted in a private namespace here")
    faults = "full disk: both|full disk: temporary|read-only: the repository|page of session"
    assert len(campaign("--faults", faults)) == 4


@pytest.fixture
def session(cuco, repo, table):
    return Session(cuco, None)


@pytest.fixture
def search(session, monkeypatch):
    """Runs it. The fault comes during the evaluation of #4."""

    def run(fault, **settings):
        evaluate = TableCascade.evaluate

        def with_fault(cascade, *arguments):
            if len(cascade.evaluated) == 2 and faults:
                faults.pop()()
            return evaluate(cascade, *arguments)

        faults = [fault]
        monkeypatch.setattr(TableCascade, "evaluate", with_fault)
        options = "--seed", 1, "--candidates", 7, "--headless"
        return session("run", "moe", *options, **settings)

    return run


def prune():
    git("branch", "-D", "cuco/s/all", "cuco/s/best")
    git("reflog", "expire", "--expire=now", "--all")
    git("gc", "-q", "--prune=now")


def test_commits_that_are_pruned_under_the_engine_return(session, search):
    search(prune)
    session.check_git()


def test_a_blob_that_is_pruned_alone_returns(session, search):
    def lose_a_blob():
        name = git("rev-parse", "cuco/s/all:workloads/moe/seed.cu")
        Path(".git/objects", name[:2], name[2:]).unlink()

    search(lose_a_blob)
    session.check_git()


def test_the_history_outlives_the_commit_that_it_started_from(session, search):
    said = search(lambda: (git("commit", "-q", "--amend", "-m", "Reworded"), prune()))
    assert "git no longer has" in said
    session.check_git()


def test_a_persons_commit_on_a_result_branch_stays(session, search):
    def commit():
        mine = git("commit-tree", "-p", "cuco/s/best", "-m", "Mine", "cuco/s/best^{tree}")
        git("branch", "-f", "cuco/s/best", mine)

    assert "git branch -m cuco/s/best" in search(commit)
    assert git("log", "-1", "--format=%s", "cuco/s/best") == "Mine"
    git("branch", "-m", "cuco/s/best", "mine")
    session("resume", "--headless")
    session.check_git()


def test_a_full_disk_elsewhere_pauses_and_blames_no_candidate(session, search):
    def fail():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), "elsewhere")

    search(fail, code=3)
    assert "Free some space" in session.status()["remedy"]
    session("resume", "--headless")
    assert len(session.ids("verified")) == 7


def test_a_pause_that_had_no_room_to_finish_still_gives_its_cause(session):
    session.start(candidates=1, manner="--headless")
    with open_store() as store:
        store.set_state(State.RUNNING, None)
        store.pause("the disk is full", "Free some space.")
    status = session.status()
    assert (status["state"], status["reason"]) == ("paused", "the disk is full")
    session("resume", "--headless", "--candidates", 3)
    assert session.ids("verified") == [1, 2, 3]


def test_a_compiler_is_believed_only_if_the_disk_is_short(tmp_path, monkeypatch):
    log = f"error: #error {os.strerror(errno.ENOSPC)}"
    monkeypatch.setattr(storage, "_ROOM_FOR_A_BUILD", 1)
    storage.check_compiler_had_room(log, tmp_path)
    monkeypatch.setattr(storage, "_ROOM_FOR_A_BUILD", 2**70)
    storage.check_compiler_had_room("error: expected ';'", tmp_path)
    with pytest.raises(OSError, match="No space"):
        storage.check_compiler_had_room(log, tmp_path)


def test_an_edited_seed_is_warned_of_and_not_taken(session, moe):
    folder = Path(shutil.copytree(moe.folder, "mine"))
    session.start(workload=folder, candidates=1, manner="--headless")
    (folder / "seed.cu").write_text("half an edit")
    assert "seed.cu has changed" in session("resume", "--headless", "--candidates", 2)
    assert "half an edit" not in session.source(2)


def test_a_damaged_page_is_found_before_a_resume_writes(session):
    session.start(candidates=1, manner="--headless")
    with closing(sqlite3.connect(STORE)) as db:
        sql = "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = 'texts'"
        page, size = db.execute(sql).fetchone()
    data = bytearray(STORE.read_bytes())
    data[(page - 1) * size : page * size] = b"\xff" * size
    STORE.write_bytes(data)
    assert "is damaged" in session("resume", "--headless", code=2)
    assert STORE.read_bytes() == data


def test_a_setting_from_a_newer_version_is_named(session):
    session.start(candidates=1, manner="--headless")
    with closing(sqlite3.connect(STORE)) as db, db:
        db.execute("UPDATE session SET setup = json_set(setup, '$.config.search.next', 1)")
    assert "cannot read: config.search.next" in session("status", code=2)


def test_a_run_that_ends_while_starting_leaves_its_name_free(session, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("engine.store.store.Store.begin", interrupt)
        session("run", "moe", "--headless", code=1)
    assert STORE.exists()
    session.start(candidates=1, manner="--headless")
    assert "already exist" in session("run", "moe", code=2)
