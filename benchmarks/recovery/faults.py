"""Every fault but the kills. Each ends in recovery, or in a pause with its cause and remedy. Once
it is mended the session must finish, with no work done twice."""

import shutil
from collections.abc import Callable

from benchmarks.recovery.disk_faults import DISK_FAULTS
from benchmarks.recovery.git_faults import GIT_FAULTS
from benchmarks.recovery.steps import (
    PAUSED,
    REFUSED,
    RUN,
    goes_on,
    require_whole,
    resumes,
    start_and_pause,
)
from benchmarks.recovery.store_faults import STORE_FAULTS
from benchmarks.recovery.trial import Trial, require, wait_until
from engine.resources import bundled


def _seed_edited(trial: Trial) -> None:
    folder = shutil.copytree(bundled("workloads") / "moe", trial.root / "mine")
    engine = trial.held("run", "mine", *RUN[2:], "--headless")
    (folder / "seed.cu").write_text("half an edit")
    (folder / "workload.toml").write_text("[half")
    trial.cuco("pause").ends(0)
    engine.ends(PAUSED)
    resumes(trial, "seed.cu", "has changed")
    require(not trial.git("grep", "half an edit", "cuco/s/all", may_fail=True), "it took the edit")
    require((folder / "seed.cu").read_text() == "half an edit", "the edit was undone")


def _two_resumes(trial: Trial) -> None:
    start_and_pause(trial)
    (trial.folder / "gate").touch()
    both = [trial.cuco("resume", "--headless") for _ in range(2)]
    require(wait_until(lambda: not all(each.process.is_alive() for each in both)), "both run")
    loser, winner = sorted(both, key=lambda each: each.process.is_alive())
    loser.ends(REFUSED, "already has an engine")
    goes_on(trial, winner, 0)
    require_whole(trial)


FAULTS: dict[str, Callable[[Trial], None]] = {
    **DISK_FAULTS,
    **GIT_FAULTS,
    "seed edited": _seed_edited,
    "two resumes": _two_resumes,
    **STORE_FAULTS,
}
