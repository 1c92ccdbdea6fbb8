"""Full disks and read-only folders. They need mounts."""

import shutil
from collections.abc import Callable
from contextlib import closing
from functools import partial

from benchmarks.recovery import victim
from benchmarks.recovery.disks import full, read_only, small_disk
from benchmarks.recovery.steps import (
    PAUSED,
    REFUSED,
    RUN,
    goes_on,
    require_readable,
    require_whole,
    resumes,
    start_and_pause,
    start_held,
)
from benchmarks.recovery.trial import ROOT, Trial, require, wait_until
from engine.emulate.toolkit import Toolkit
from engine.evaluate.build import default_cache

_FULL, _READ_ONLY, _RESUME = "Free some space", "writable", "cuco resume"


# A full disk


def _disk_fills(place: str, trial: Trial) -> None:
    with small_disk(folder := trial.root / place):
        engine = start_held(trial)
        with full(folder):
            goes_on(trial, engine, PAUSED, _FULL, _RESUME)
            require_readable(trial, "paused")
        resumes(trial)


def _disk_fills_during_a_reply(trial: Trial) -> None:
    with small_disk(trial.root):
        hold = trial.model.hold("code")
        engine = trial.cuco(*RUN, "--headless", *trial.model.flags)
        require(wait_until(hold.reached.is_set), "no reply begins")
        with full(trial.root):
            hold.release.set()
            engine.ends(PAUSED, _FULL)
        resumes(trial)


def _disk_fills_when_detached(trial: Trial) -> None:
    """Its engine.log is on that disk too."""
    with small_disk(trial.root):
        trial.held(*RUN, "--detach", "--parallel", 2).ends(0)
        with full(trial.root):
            trial.release()
            require(wait_until(lambda: not trial.is_live()), "it does not pause")
            trial.cuco("status").ends(0, "paused", _FULL)
        trial.cuco("resume", "--headless").ends(0)
        require_whole(trial, may_redo=True)  # a pause cuts short what the other slot has in hand


def _disk_is_full_already(trial: Trial) -> None:
    with small_disk(trial.root):
        with full(trial.root, spare_bytes=40_000):
            trial.cuco(*RUN, "--headless").ends(REFUSED, _FULL)
        start_and_pause(trial)
        with full(trial.root):
            require_readable(trial, "paused")
            trial.cuco("note", "No room for it.").ends(REFUSED, _FULL)
            trial.cuco("resume", "--headless").ends(REFUSED, _FULL)
        resumes(trial)


def _log_fills(trial: Trial) -> None:
    with small_disk(logs := trial.folder / "logs", 1):
        engine = trial.held(*RUN[:-1], 100, "--headless", log=logs / "out")
        with full(logs):
            trial.release()
            require(engine.code, "it claims to have finished")
        trial.cuco("status").ends(0, "paused", _FULL)
        resumes(trial)


def _build_disk_fills(place: str, trial: Trial) -> None:
    """With the real emulator, whose compiler then fails. No candidate may take the blame."""
    with closing(Toolkit(default_cache())) as toolkit, small_disk(trial.folder / place, 1024):
        programs = shutil.ignore_patterns("?" * 32 + ".*", "building-*")
        copy = trial.folder / "cache/cuco" / toolkit.folder.name
        shutil.copytree(toolkit.folder, copy, ignore=programs)
        trial.env[victim.EMULATED] = "1"
        run = "run", ROOT / "benchmarks/relay", *RUN[2:-1], 3, "--target", "emulator"
        engine = trial.held(*run, "--headless")
        with full(trial.folder / place, spare_bytes=40_000):
            goes_on(trial, engine, PAUSED, _FULL)
        trial.cuco("resume", "--headless").ends(0)
        require_whole(trial, may_redo=True)  # the build that failed
        require("failed" not in trial.cuco("list").ends(0), "a candidate took the blame")


# A read-only folder


def _is_read_only(place: str, code: int, trial: Trial) -> None:
    start_and_pause(trial)
    with read_only(trial.root / place):
        require_readable(trial, "paused")
        trial.cuco("resume", "--headless").ends(code, _READ_ONLY)
    resumes(trial)


def _git_turns_read_only(trial: Trial) -> None:
    engine = start_held(trial)
    with read_only(trial.root / ".git"):
        goes_on(trial, engine, PAUSED, _READ_ONLY, _RESUME)
        require_readable(trial, "paused")
    resumes(trial)


def _store_turns_read_only(trial: Trial) -> None:
    """Each call to a model opens the store anew."""
    engine = start_held(trial, *trial.model.flags)
    with read_only(trial.root / ".cuco"):
        goes_on(trial, engine, PAUSED, _READ_ONLY)
    trial.cuco("resume", "--headless").ends(0)
    require_whole(trial, may_redo=True)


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
