"""The steps that faults share: bringing a session to a point, and seeing it through."""

import json

from benchmarks.recovery import checks
from benchmarks.recovery.trial import Command, Trial, require

REFUSED, PAUSED = 2, 3
_CANDIDATES = 8
RUN = "run", "moe", "--session", "s", "--seed", 1, "--candidates", _CANDIDATES


def start_held(trial: Trial, *flags: object) -> Command:
    return trial.held(*RUN, "--headless", *flags)


def start_and_pause(trial: Trial) -> None:
    """With some results, and a queue."""
    trial.cuco(*RUN[:-1], 4, "--headless").ends(0)
    engine = trial.held("resume", "--headless", "--candidates", _CANDIDATES)
    trial.cuco("pause").ends(0)
    engine.ends(PAUSED)
    trial.release()


def goes_on(trial: Trial, engine: Command, code: int, *words: str) -> None:
    trial.release()
    engine.ends(code, *words)


def require_whole(trial: Trial, may_redo: bool = False) -> None:
    complaints = checks.at_rest(trial) + checks.branches(trial)
    require(not complaints, "; ".join(complaints))
    require(may_redo or not (redone := +checks.redone(trial)), f"done twice: {may_redo or redone}")
    with trial.store() as store:
        done = sum(bool(each.finished) for each in store.candidates())
        require(done == store.controls().candidates, f"only {done} candidates were tried")
    require(not trial.git("status", "--porcelain", ".cuco"), "git status shows .cuco")


def resumes(trial: Trial, *words: str) -> None:
    trial.release()
    trial.cuco("resume", "--headless").ends(0, *words)
    require_whole(trial)


def require_readable(trial: Trial, state: str) -> None:
    status = json.loads(trial.cuco("status", "--json").ends(0))
    require(status["state"] == state, f"it is {status['state']}: {status['reason']}")
    trial.cuco("list").ends(0, "verified")
