"""What git, or a person using it, does to a session's branches and commits."""

import json
from collections.abc import Callable
from functools import partial

from benchmarks.recovery.steps import (
    RUN,
    goes_on,
    require_whole,
    resumes,
    start_and_pause,
    start_held,
)
from benchmarks.recovery.trial import Trial, require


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
    start_and_pause(trial)
    engine = trial.held("resume", "--headless")
    fault(trial)
    goes_on(trial, engine, 0)
    require_whole(trial)


def _while_paused(fault: Callable[[Trial], None], trial: Trial) -> None:
    start_and_pause(trial)
    fault(trial)
    resumes(trial)


def _before_a_veto(fault: Callable[[Trial], None], trial: Trial) -> None:
    trial.cuco(*RUN, "--headless").ends(0)
    fault(trial)
    best = json.loads(trial.cuco("status", "--json").ends(0))["best"]
    trial.cuco("veto", best["id"]).ends(0)
    require_whole(trial)


def _collected_all_the_time(trial: Trial) -> None:
    """Git's own manual warns that this deletes what another process has only just written."""
    engine = trial.held(*RUN[:-1], 120, "--headless")
    trial.release()
    while engine.process.is_alive() and len(trial.witnessed("ended")) < 100:
        trial.git("gc", "--quiet", "--prune=now", may_fail=True)
    engine.ends(0)
    resumes(trial)  # in case the last of them outlasted the engine


def _checked_out(trial: Trial) -> None:
    engine = start_held(trial)
    trial.git("checkout", "-q", "cuco/s/best")
    head = trial.git("rev-parse", "HEAD")
    goes_on(trial, engine, 0, "checked out")
    require(trial.git("rev-parse", "HEAD") == head, "HEAD has moved")
    trial.git("checkout", "-q", "main")
    resumes(trial)


def _committed_on(trial: Trial) -> None:
    engine = start_held(trial)
    trial.git("checkout", "-q", "cuco/s/best")
    trial.git("commit", "-q", "--allow-empty", "-m", "Mine")
    trial.git("checkout", "-q", "main")
    mine = trial.git("rev-parse", "cuco/s/best")
    goes_on(trial, engine, 0, "git branch -m")
    require(trial.git("rev-parse", "cuco/s/best") == mine, "a person's commit was dropped")
    trial.git("branch", "-m", "cuco/s/best", "mine")
    resumes(trial)


def _drop_the_base(trial: Trial) -> None:
    trial.git("commit", "-q", "--amend", "--allow-empty", "-m", "Reworded")
    _delete_branches(trial)


_AT_ANY_MOMENT = {
    "stale locks": _lock_branches,
    "gc": _collect,
    "deleted branches": _delete_branches,
}
_MOMENTS = {"running": _while_running, "paused": _while_paused, "before a veto": _before_a_veto}

GIT_FAULTS: dict[str, Callable[[Trial], None]] = {
    **{
        f"{name}: {moment}": partial(when, fault)
        for name, fault in _AT_ANY_MOMENT.items()
        for moment, when in _MOMENTS.items()
    },
    "gc: again and again while running": _collected_all_the_time,
    "gc: of the commit that it started from": partial(_while_paused, _drop_the_base),
    "best branch: checked out": _checked_out,
    "best branch: committed on": _committed_on,
}
