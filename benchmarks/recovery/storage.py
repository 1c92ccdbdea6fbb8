"""Faults of the disk, of git and of the store. Each ends in recovery, or in a pause with its cause
and remedy. Once the fault is mended the session must finish, with no work done twice."""

import json
import os
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from random import Random

from benchmarks.recovery import checks, victim
from benchmarks.recovery.disks import full, read_only, small_disk
from benchmarks.recovery.trial import ROOT, Command, Trial, require, wait_until
from engine.emulate.toolkit import Toolkit
from engine.evaluate.build import default_cache
from engine.resources import bundled

REFUSED, PAUSED = 2, 3
_CANDIDATES = 8
_FULL, _READ_ONLY, _RESUME = "Free some space", "writable", "cuco resume"
_RUN = "run", "moe", "--session", "s", "--seed", 1, "--candidates", _CANDIDATES


def _running(trial: Trial, *flags: object) -> Command:
    return trial.held(*_RUN, "--headless", *flags)


def _paused(trial: Trial) -> None:
    """With some results, and a queue."""
    trial.cuco(*_RUN[:-1], 4, "--headless").ends(0)
    engine = trial.held("resume", "--headless", "--candidates", _CANDIDATES)
    trial.cuco("pause").ends(0)
    engine.ends(PAUSED)
    trial.release()


def _goes_on(trial: Trial, engine: Command, code: int, *words: str) -> None:
    trial.release()
    engine.ends(code, *words)


def _is_whole(trial: Trial, may_redo: bool = False) -> None:
    complaints = checks.at_rest(trial) + checks.branches(trial)
    require(not complaints, "; ".join(complaints))
    require(may_redo or not (redone := +checks.redone(trial)), f"done twice: {may_redo or redone}")
    with trial.store() as store:
        done = sum(bool(each.finished) for each in store.candidates())
        require(done == store.controls().candidates, f"only {done} candidates were tried")
    require(not trial.git("status", "--porcelain", ".cuco"), "git status shows .cuco")


def _resumes(trial: Trial, *words: str) -> None:
    trial.release()
    trial.cuco("resume", "--headless").ends(0, *words)
    _is_whole(trial)


def _can_be_read(trial: Trial, state: str) -> None:
    status = json.loads(trial.cuco("status", "--json").ends(0))
    require(status["state"] == state, f"it is {status['state']}: {status['reason']}")
    trial.cuco("list").ends(0, "verified")


# A full disk


def _disk_fills(place: str, trial: Trial) -> None:
    with small_disk(folder := trial.root / place):
        engine = _running(trial)
        with full(folder):
            _goes_on(trial, engine, PAUSED, _FULL, _RESUME)
            _can_be_read(trial, "paused")
        _resumes(trial)


def _disk_fills_during_a_reply(trial: Trial) -> None:
    with small_disk(trial.root):
        hold = trial.model.hold("code")
        engine = trial.cuco(*_RUN, "--headless", *trial.model.flags)
        require(wait_until(hold.reached.is_set), "no reply begins")
        with full(trial.root):
            hold.release.set()
            engine.ends(PAUSED, _FULL)
        _resumes(trial)


def _disk_fills_when_detached(trial: Trial) -> None:
    """Its engine.log is on that disk too."""
    with small_disk(trial.root):
        trial.held(*_RUN, "--detach", "--parallel", 2).ends(0)
        with full(trial.root):
            trial.release()
            require(wait_until(lambda: not trial.is_live()), "it does not pause")
            trial.cuco("status").ends(0, "paused", _FULL)
        trial.cuco("resume", "--headless").ends(0)
        _is_whole(trial, may_redo=True)  # a pause cuts short what the other slot has in hand


def _disk_is_full_already(trial: Trial) -> None:
    with small_disk(trial.root):
        with full(trial.root, spare_bytes=40_000):
            trial.cuco(*_RUN, "--headless").ends(REFUSED, _FULL)
        _paused(trial)
        with full(trial.root):
            _can_be_read(trial, "paused")
            trial.cuco("note", "No room for it.").ends(REFUSED, _FULL)
            trial.cuco("resume", "--headless").ends(REFUSED, _FULL)
        _resumes(trial)


def _log_fills(trial: Trial) -> None:
    with small_disk(logs := trial.folder / "logs", 1):
        engine = trial.held(*_RUN[:-1], 100, "--headless", log=logs / "out")
        with full(logs):
            trial.release()
            require(engine.code, "it claims to have finished")
        trial.cuco("status").ends(0, "paused", _FULL)
        _resumes(trial)


def _build_disk_fills(place: str, trial: Trial) -> None:
    """With the real emulator, whose compiler then fails. No candidate may take the blame."""
    with closing(Toolkit(default_cache())) as toolkit, small_disk(trial.folder / place, 1024):
        programs = shutil.ignore_patterns("?" * 32 + ".*", "building-*")
        copy = trial.folder / "cache/cuco" / toolkit.folder.name
        shutil.copytree(toolkit.folder, copy, ignore=programs)
        trial.env[victim.EMULATED] = "1"
        run = "run", ROOT / "benchmarks/relay", *_RUN[2:-1], 3, "--target", "emulator"
        engine = trial.held(*run, "--headless")
        with full(trial.folder / place, spare_bytes=40_000):
            _goes_on(trial, engine, PAUSED, _FULL)
        trial.cuco("resume", "--headless").ends(0)
        _is_whole(trial, may_redo=True)  # the build that failed
        require("failed" not in trial.cuco("list").ends(0), "a candidate took the blame")


# A read-only folder


def _is_read_only(place: str, code: int, trial: Trial) -> None:
    _paused(trial)
    with read_only(trial.root / place):
        _can_be_read(trial, "paused")
        trial.cuco("resume", "--headless").ends(code, _READ_ONLY)
    _resumes(trial)


def _git_turns_read_only(trial: Trial) -> None:
    engine = _running(trial)
    with read_only(trial.root / ".git"):
        _goes_on(trial, engine, PAUSED, _READ_ONLY, _RESUME)
        _can_be_read(trial, "paused")
    _resumes(trial)


def _store_turns_read_only(trial: Trial) -> None:
    """Each call to a model opens the store anew."""
    engine = _running(trial, *trial.model.flags)
    with read_only(trial.root / ".cuco"):
        _goes_on(trial, engine, PAUSED, _READ_ONLY)
    trial.cuco("resume", "--headless").ends(0)
    _is_whole(trial, may_redo=True)


# Git


def _lock_branches(trial: Trial) -> None:
    (folder := trial.root / ".git/refs/heads/cuco/s").mkdir(parents=True, exist_ok=True)
    for name in ("all.lock", "best.lock", "../../../../index.lock", "../../../../packed-refs.lock"):
        (folder / name).touch()


def _collect(trial: Trial) -> None:
    trial.git("reflog", "expire", "--expire=now", "--all")
    trial.git("gc", "--quiet", "--prune=now")


def _delete_branches(trial: Trial) -> None:
    trial.git("branch", "-D", "cuco/s/all", "cuco/s/best")
    _collect(trial)


def _while_running(fault: Callable[[Trial], None], trial: Trial) -> None:
    _paused(trial)
    engine = trial.held("resume", "--headless")
    fault(trial)
    _goes_on(trial, engine, 0)
    _is_whole(trial)


def _while_paused(fault: Callable[[Trial], None], trial: Trial) -> None:
    _paused(trial)
    fault(trial)
    _resumes(trial)


def _before_a_veto(fault: Callable[[Trial], None], trial: Trial) -> None:
    trial.cuco(*_RUN, "--headless").ends(0)
    fault(trial)
    best = json.loads(trial.cuco("status", "--json").ends(0))["best"]
    trial.cuco("veto", best["id"]).ends(0)
    _is_whole(trial)


def _collected_all_the_time(trial: Trial) -> None:
    """Git's own manual warns that this deletes what another process has only just written."""
    engine = trial.held(*_RUN[:-1], 120, "--headless")
    trial.release()
    while engine.process.is_alive() and len(trial.witnessed("ended")) < 100:
        trial.git("gc", "--quiet", "--prune=now", may_fail=True)
    engine.ends(0)
    _resumes(trial)  # in case the last of them outlasted the engine


def _checked_out(trial: Trial) -> None:
    engine = _running(trial)
    trial.git("checkout", "-q", "cuco/s/best")
    head = trial.git("rev-parse", "HEAD")
    _goes_on(trial, engine, 0, "checked out")
    require(trial.git("rev-parse", "HEAD") == head, "HEAD has moved")
    trial.git("checkout", "-q", "main")
    _resumes(trial)


def _committed_on(trial: Trial) -> None:
    engine = _running(trial)
    trial.git("checkout", "-q", "cuco/s/best")
    trial.git("commit", "-q", "--allow-empty", "-m", "Mine")
    trial.git("checkout", "-q", "main")
    mine = trial.git("rev-parse", "cuco/s/best")
    _goes_on(trial, engine, 0, "git branch -m")
    require(trial.git("rev-parse", "cuco/s/best") == mine, "a person's commit was dropped")
    trial.git("branch", "-m", "cuco/s/best", "mine")
    _resumes(trial)


def _drop_the_base(trial: Trial) -> None:
    trial.git("commit", "-q", "--amend", "--allow-empty", "-m", "Reworded")
    _delete_branches(trial)


# The person


def _seed_edited(trial: Trial) -> None:
    folder = shutil.copytree(bundled("workloads") / "moe", trial.root / "mine")
    engine = trial.held("run", "mine", *_RUN[2:], "--headless")
    (folder / "seed.cu").write_text("half an edit")
    (folder / "workload.toml").write_text("[half")
    trial.cuco("pause").ends(0)
    engine.ends(PAUSED)
    _resumes(trial, "seed.cu", "has changed")
    require(not trial.git("grep", "half an edit", "cuco/s/all", may_fail=True), "it took the edit")
    require((folder / "seed.cu").read_text() == "half an edit", "the edit was undone")


def _two_resumes(trial: Trial) -> None:
    _paused(trial)
    (trial.folder / "gate").touch()
    both = [trial.cuco("resume", "--headless") for _ in range(2)]
    require(wait_until(lambda: not all(each.process.is_alive() for each in both)), "both run")
    loser, winner = sorted(both, key=lambda each: each.process.is_alive())
    loser.ends(REFUSED, "already has an engine")
    _goes_on(trial, winner, 0)
    _is_whole(trial)


# The store


def _overwrite(path: Path, offset: int, size: int) -> None:
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(Random(offset).randbytes(size))


def _change(sql: str, path: Path) -> None:
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(sql)


def _corrupt_page(table: str, path: Path) -> None:
    with closing(sqlite3.connect(path)) as db:
        sql = "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = ?"
        page, size = db.execute(sql, [table]).fetchone()
    _overwrite(path, (page - 1) * size, size)


def _store_is(damage: Callable[[Path], None], remedy: str, trial: Trial) -> None:
    """It is left as it is, other sessions work, and one of them can start from its best."""
    _paused(trial)
    trial.cuco("run", "moe", "--session", "other", "--candidates", 1, "--headless").ends(0)
    sound, tips = trial.store_path.read_bytes(), trial.git("for-each-ref", "refs/heads/cuco/s")
    damage(trial.store_path)
    damaged = trial.store_path.read_bytes()
    trial.cuco("resume", "--headless", "--session", "s").ends(REFUSED, "store.db", remedy)
    trial.cuco("sessions").ends(0, "other")
    for reader in (trial.cuco(name, "--session", "s") for name in ("status", "list", "log")):
        reader.ends(reader.code and REFUSED)
    third = "run", "moe", "--session", "third", "--candidates", 1, "--headless"
    trial.cuco(*third, *trial.model.flags).ends(0)  # it looks for a summary in the others
    trial.cuco("seed", "cuco/s/best").ends(0)
    require(trial.store_path.read_bytes() == damaged, "the store was written to")
    require(trial.git("for-each-ref", "refs/heads/cuco/s") == tips, "its branches have moved")
    trial.store_path.write_bytes(sound)
    trial.cuco("resume", "--headless", "--session", "s").ends(0)
    _is_whole(trial)


_COPY, _UPGRADE = "Restore", "pgrade"
_DAMAGE: dict[str, tuple[Callable[[Path], None], str]] = {
    "truncated": (lambda path: os.truncate(path, path.stat().st_size // 2), _COPY),
    "emptied": (lambda path: os.truncate(path, 0), _COPY),
    "garbage header": (lambda path: _overwrite(path, 0, 100), _COPY),
    **{
        f"corrupt page of {table}": (partial(_corrupt_page, table), _COPY)
        for table in ("session", "candidates", "texts", "summaries")
    },
    "newer schema": (
        partial(_change, "INSERT INTO _sqlite_migrations VALUES (NULL, 'cuco', '999_next', '')"),
        _UPGRADE,
    ),
    "newer setting": (
        partial(_change, "UPDATE session SET setup = json_set(setup, '$.config.search.next', 1)"),
        _UPGRADE,
    ),
}

_GIT_FAULTS = {"stale locks": _lock_branches, "gc": _collect, "deleted branches": _delete_branches}
_MOMENTS = {"running": _while_running, "paused": _while_paused, "before a veto": _before_a_veto}

# These need mounts.
DISK_FAULTS: dict[str, Callable[[Trial], None]] = {
    "full disk: the store's": partial(_disk_fills, ".cuco/sessions"),
    "full disk: git's": partial(_disk_fills, ".git"),
    "full disk: both": partial(_disk_fills, ""),
    "full disk: during a reply": _disk_fills_during_a_reply,
    "full disk: detached, two slots": _disk_fills_when_detached,
    "full disk: before a run and a resume": _disk_is_full_already,
    "full disk: the log's": _log_fills,
    "full disk: the build cache's": partial(_build_disk_fills, "cache"),
    "full disk: temporary files'": partial(_build_disk_fills, "tmp"),
    "read-only: the repository": partial(_is_read_only, "", REFUSED),
    "read-only: git": partial(_is_read_only, ".git", PAUSED),
    "read-only: git, running": _git_turns_read_only,
    "read-only: the store, running": _store_turns_read_only,
}
FAULTS: dict[str, Callable[[Trial], None]] = {
    **DISK_FAULTS,
    **{
        f"{name}: {moment}": partial(when, fault)
        for name, fault in _GIT_FAULTS.items()
        for moment, when in _MOMENTS.items()
    },
    "gc: again and again while running": _collected_all_the_time,
    "gc: of the commit that it started from": partial(_while_paused, _drop_the_base),
    "best branch: checked out": _checked_out,
    "best branch: committed on": _committed_on,
    "seed edited": _seed_edited,
    "two resumes": _two_resumes,
    **{f"store: {name}": partial(_store_is, *how) for name, how in _DAMAGE.items()},
}
