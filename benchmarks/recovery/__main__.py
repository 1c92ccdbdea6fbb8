"""Kills sessions, fills their disks and damages their files, and checks that nothing is lost.

    python -m benchmarks.recovery [--kills N] [--faults REGEX] [--plants REGEX] [--seed N]

With none of the first three, it runs 200 kills, every fault and every planted bug. The seed fixes
the draws; where they land also depends on how the threads are scheduled. A failed trial's folder
is kept. It exits with 1 if anything failed.
"""

import argparse
import os
import re
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from random import Random

from benchmarks.recovery import victim
from benchmarks.recovery.disk_faults import DISK_FAULTS
from benchmarks.recovery.faults import FAULTS
from benchmarks.recovery.kills import KINDS, Manner, Ordeal, Tally
from benchmarks.recovery.plants import PLANTS
from benchmarks.recovery.trial import ROOT, BrokenError, Trial, preload, require

_MANNERS = (
    *[Manner(has_model=True, candidates=20), Manner()] * 3,
    Manner(is_detached=True),
    Manner(has_model=True, candidates=20),
    Manner(parallel=2),
)
_KILLS_FOR_A_PLANT = 30  # it ends at the first complaint


def _attempt(work: Callable[[Trial], None]) -> str:
    """What went wrong, or nothing."""
    folder = Path(tempfile.mkdtemp(prefix="cuco-recovery-"))
    try:
        with Trial(folder) as trial:
            work(trial)
    except BrokenError as error:
        return f"{error} ({folder})"
    shutil.rmtree(folder)
    return ""


def _kill(count: int, seed: int) -> bool:
    tally, rng, manners, problem = Tally(), Random(seed), cycle(_MANNERS), ""

    def one_session(trial: Trial) -> None:
        Ordeal(trial, next(manners), rng, tally).run(count)
        require(not tally.complaints, "; ".join(tally.complaints))

    while tally.kills.total() < count and not problem:
        problem = _attempt(one_session)
        print(f"{tally.kills.total()} of {count} kills", file=sys.stderr)
    for kind in KINDS:
        print(f"{tally.kills[kind]:6}  {kind}")
    print(", ".join(f"{number} {name}" for name, number in tally.totals.items()))
    evaluations, replies = tally.redone["evaluations"], tally.redone["replies"]
    print(f"cut off on their way to the store: {evaluations} evaluations, {replies} replies")
    return _report(f"{tally.kills.total()} kills", problem)


def _plant(name: str, seed: int) -> bool:
    def noticed(trial: Trial) -> None:
        trial.env[victim.PLANT], tally, check = name, Tally(), PLANTS[name].check
        Ordeal(trial, Manner(has_model=True), Random(seed), tally).run(_KILLS_FOR_A_PLANT)
        is_noticed = any(each.startswith(check) for each in tally.complaints)
        require(is_noticed, f"'{check}' does not notice it: {tally.complaints}")

    return _report(f"planted, and caught as '{PLANTS[name].check}': {name}", _attempt(noticed))


def _report(name: str, problem: str) -> bool:
    print(f"FAILED  {name}: {problem}" if problem else f"ok      {name}", flush=True)
    return not problem


def _matching(pattern: str | None, names: dict) -> list[str]:
    return [] if pattern is None else [each for each in names if re.search(pattern, each)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=0)
    parser.add_argument("--faults")
    parser.add_argument("--plants")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--unshared", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if not given.kills and given.faults is None and given.plants is None:
        given.kills, given.faults, given.plants = 200, "", ""
    faults, plants = _matching(given.faults, FAULTS), _matching(given.plants, PLANTS)
    if not (given.kills or faults or plants):
        parser.error("nothing matches")
    os.environ["PYTHONPATH"] = str(ROOT)
    if not given.unshared and DISK_FAULTS.keys() & faults:
        os.execvp(
            "unshare", ["unshare", "--map-root-user", "--mount", *sys.orig_argv, "--unshared"]
        )
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a trial ends its engines
    preload()
    passed = [_kill(given.kills, given.seed)] if given.kills else []
    passed += [_report(name, _attempt(FAULTS[name])) for name in faults]
    passed += [_plant(name, given.seed) for name in plants]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
