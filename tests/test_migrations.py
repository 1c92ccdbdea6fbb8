"""A store that an earlier version wrote."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.conftest import git
from tests.sessions import Session

STORES = Path(__file__).with_name("stores")
LISTED = json.loads((STORES / "001_initial.json").read_text())
ALL, BEST = "2336e24d313ff692575aa389486880ec1d8d85e7", "88a93a144747c8e64c54910e4153d79b2bb963f4"


@pytest.fixture
def old(cuco, tmp_path, monkeypatch):
    """In a repository that has none of its commits."""
    (folder := tmp_path / "repo/.cuco/sessions/old").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "repo")
    git("init", "-q", "-b", "main")
    with closing(sqlite3.connect(folder / "store.db")) as db:
        db.executescript((STORES / "001_initial.sql").read_text())
    (folder / "created").write_text("0\n")
    return Session(cuco, None, "old")


def test_it_opens_whole(old):
    for before, now in zip(LISTED, old.listed(), strict=True):
        assert {name: now[name] for name in before} == before
        assert "EVOLVE-BLOCK-START" in old("show", now["id"], "--source")
    status = old.status()
    assert (status["best"]["commit"], status["budget"]["candidates"]) == (BEST, 6)
    assert status["limit_ms"] == pytest.approx(0.07282)


def test_it_gives_the_same_commits_again(old):
    old("veto", 2)
    assert old.tip("best") == LISTED[0]["commit"]
    old("undo")
    assert (old.tip("all"), old.tip("best")) == (ALL, BEST)
    assert [each.commit for each in old.candidates()] == [each["commit"] for each in LISTED]
    assert old.ids("withdrawn") == [5, 6]  # they were queued, and descend from #2
    old.check_git()


def test_it_resumes_to_its_budget(old, emulator):
    old("resume", "--headless")
    assert old.ids("verified") == [1, 2, 3, 4, 5, 6]
    assert old.status()["hardware"] == "the roce profile, 2 nodes"
    git("merge-base", "--is-ancestor", ALL, old.tip("all"))
    old.check_git()
