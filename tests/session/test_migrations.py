"""Stores and workloads that earlier versions wrote."""

import json
import shutil
import sqlite3
import tomllib
from contextlib import closing

import pytest

from engine.workload.load import load_workload
from tests.conftest import ROOT, git
from tests.data.stores.write import PROGRAM, restore
from tests.support.sessions import Session

STORES = ROOT / "tests/data/stores"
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


@pytest.mark.parametrize("manifest", sorted(STORES.glob("*.toml")), ids=lambda path: path.stem)
class TestWhatAReleaseWrote:
    @pytest.fixture
    def kept(self, manifest, cuco, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        git("init", "-q", "-b", "main")
        restore(manifest.with_suffix(".sql").read_text())
        return Session(cuco, None, "old")

    def test_the_commands_say_all_that_they_said(self, manifest, kept):
        for command, before in json.loads(manifest.with_suffix(".json").read_text()).items():
            assert same_parts(json.loads(kept(*command.split(), "--json")), before) == before

    def test_its_queue_is_run(self, kept, emulator):
        assert kept.ids("vetoed") == [4]
        kept("resume", "--model", "none", "--headless")
        assert kept.status()["state"] == "finished"
        assert any("A person's." in kept("show", n, "--source") for n in kept.ids("verified"))
        commits = git("log", "--format=%H", "--grep=^Cuco-Id:", kept.tip("all")).split()
        assert {each["commit"] for each in kept.listed() if each["commit"]} == set(commits)

    def test_its_workload_opens(self, manifest, tmp_path):
        shutil.copy(manifest, tmp_path / "workload.toml")
        shutil.copy(PROGRAM, tmp_path)
        written = tomllib.loads(manifest.read_text())
        spec = load_workload(str(tmp_path)).spec.model_dump(mode="json")
        assert same_parts(spec, written) == written


def same_parts(now, before):
    """Leaves out the keys that a later version has added."""
    if isinstance(now, dict) and isinstance(before, dict):
        return {key: same_parts(now[key], before[key]) for key in before if key in now}
    if isinstance(now, list) and isinstance(before, list) and len(now) == len(before):
        return list(map(same_parts, now, before))
    return now
