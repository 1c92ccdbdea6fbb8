"""After `kill -9` or a power cut, a session goes on as if nothing had happened."""

import os
import signal
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from random import Random

import psutil
import pytest

from engine.session.liveness import has_engine
from tests.conftest import ROOT, git, until
from tests.support.sessions import Session, session_fixture  # noqa: F401


@pytest.fixture
def leftovers(tmp_path, monkeypatch):
    """Lists the temporary files and the programs that this test's engines have left."""
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)

    def is_ours(process):
        return (process.info["environ"] or {}).get("TMPDIR", "").startswith(str(folder))

    return lambda: [*folder.iterdir(), *filter(is_ours, psutil.process_iter(["environ"]))]


def kill(session):
    if (progress := session.progress()).state.is_live:
        with suppress(ProcessLookupError):
            os.kill(progress.pid, signal.SIGKILL)
    until(lambda: not session.read(has_engine))


def search(session):
    fields = ("id", "island", "visits", "parent", "directive", "rationale", "stage", "score")
    return [[getattr(each, name) for name in fields] for each in session.candidates()]


def check_recorded_once(session):
    events = session.json("log")
    results = [e["candidate"] for e in events if e["kind"] in ("result", "champion", "failure")]
    assert results == [each["id"] for each in session.listed()]
    rows = session.read(lambda store: store.db.value("SELECT count(*) FROM measurements"))
    assert rows == len(session.ids("verified"))


@pytest.mark.parametrize("seed", range(3))
def test_kills_at_random_moments_change_nothing(session, pace, leftovers, seed):
    rng, options = Random(seed), ("--seed", seed, "--islands", 3)
    calm = session.another("calm")
    calm.start(*options, candidates=30, manner="--headless")
    session.start(*options, candidates=30)
    for _ in range(2):  # while it starts
        time.sleep(rng.uniform(0, 1))
        kill(session)
        pace.allow(0)
        session("resume", "--detach")
    for _ in range(4):  # while it records, commits and plans
        wanted = len(pace.ended()) + (count := rng.randint(1, 4))
        pace.allow(count)
        until(lambda n=wanted: len(pace.ended()) >= n or not session.progress().state.is_live)
        time.sleep(rng.uniform(0, 0.02))
        kill(session)
        session("resume", "--detach")
    assert len(session.finish()) == session.status()["candidates"] == 30
    assert search(session) == search(calm)
    assert session.log("migration") == calm.log("migration") != []
    check_recorded_once(session)
    session.check_git()
    until(lambda: not leftovers())


@pytest.mark.parametrize("step", ["start", "commit", "pack-objects"])
def test_a_kill_while_committing_changes_nothing(session, leftovers, tmp_path, monkeypatch, step):
    calm = session.another("calm")
    calm.start(candidates=5, manner="--headless")
    session.prepare(candidates=5)
    real = git("--exec-path") + "/git"
    (folder := tmp_path / "bin").mkdir()
    # Git is also called on resuming, before there is anything new to commit.
    is_due = f'[ "$(wc -l < "{session.pace.folder}/ended")" -gt 1 ]'
    trap = f'case "$words" in *{step}*) {is_due} && kill -9 $PPID && exit;; esac'
    # One git moves the branches again and again, and takes its orders on standard input.
    orders = f'while read -r words; do {trap}; echo "$words"; done | {real} "$@"'
    script = f'words=$*; case "$*" in *update-ref*--stdin*) {orders}; exit;; esac; {trap}'
    script += f'; exec {real} "$@"'
    (folder / "git").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "git").chmod(0o755)
    session.pace.release()
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=os.pathsep)
        session("resume", "--detach")
    session.reach("stopped")
    assert session.progress().has_died
    session.finish()
    assert search(session) == search(calm)
    assert len(session.pace.ended()) == 4
    check_recorded_once(session)
    session.check_git()
    until(lambda: not leftovers())


def test_pins_and_approvals_outlive_a_kill(session, pace):
    session.start("--review", "directives", candidates=8)
    session.reach("waiting")
    session("pin", "backend=gin")
    session("ban", "issuer=warp", "--island", 1)
    first, second, *rest = session.awaiting(6)
    pace.allow(0)
    session("approve", first, second)
    session.held(1)
    rules = session.status()["rules"]
    kill(session)
    pace.release()
    session("resume", "--detach")
    session.reach("waiting")
    assert session.order() == [1, 2, first, second]
    assert (session.status()["awaiting"], session.status()["rules"]) == (rest, rules)
    assert len(rules) == 2


def loose(name):
    return Path(".git/objects", name[:2], name[2:])


def empty(path):
    path.chmod(0o644)
    path.write_bytes(b"")


DAMAGE = {
    "lost commit": lambda commit: loose(commit).unlink(),
    "empty commit": lambda commit: empty(loose(commit)),
    "lost blob": lambda commit: loose(source_in(commit)).unlink(),
    "empty blob": lambda commit: empty(loose(source_in(commit))),
    "stale lock": lambda _: Path(".git/refs/heads/cuco/s/all.lock").touch(),
    "empty ref": lambda _: empty(Path(".git/refs/heads/cuco/s/all")),
}


def source_in(commit):
    return git("rev-parse", f"{commit}:workloads/moe/seed.cu")


@pytest.mark.parametrize("damage", DAMAGE)
def test_what_a_power_cut_does_to_git_is_repaired(session, damage):
    session.hold(results=2, candidates=5)
    kill(session)
    commits = [each.commit for each in session.candidates()[:3]]
    DAMAGE[damage](commits[1])
    session("resume", "--headless")
    assert [each["commit"] for each in session.listed()[:3]] == commits
    assert len(session.log("warning")) == 1  # that it had died
    session.check_git()


def test_a_kill_on_the_real_emulator(cuco, repo, emulator, leftovers, no_engine_left, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    session = Session(cuco, None)
    session.start("--target", "emulator", candidates=3, workload=ROOT / "benchmarks/relay")
    engine = psutil.Process(session.status()["pid"])
    # One of its children is the guard.
    until(lambda: 2 in session.ids("running") and len(engine.children()) > 1, seconds=600)
    kill(session)
    until(lambda: not leftovers())
    session("resume", "--detach")
    until(lambda: not session.progress().state.is_live, seconds=600)
    session.reach("finished")
    assert session.ids("verified") == [1, 2, 3]
    assert session.status()["timing"] == "modelled"
    check_recorded_once(session)
    session.check_git()
