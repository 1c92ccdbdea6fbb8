"""The real engine as a detached process, which notes when it asks for the card and when it times.

If a test names a made-up card, the workers are stand-ins. The cascade and its locks stay real.
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from engine.evaluate import choose
from engine.evaluate.cascade import Cascade
from engine.evaluate.pool import WorkerPool
from engine.evaluate.referee import Referee
from engine.machine.gpus import Gpu
from engine.machine.target import Target
from engine.session import daemon
from tests.support.stand_in_builder import StandInBuilder

NOTES, CARD = "CUCO_TEST_NOTES", "CUCO_TEST_CARD"
COMMAND = sys.executable, "-P", "-m", "tests.support.real_engine"


class Note(NamedTuple):
    time: float  # by the monotonic clock, which all processes share
    session: str
    what: str  # "asks", "begins" or "ends"


def read_notes():
    rows = map(str.split, Path(os.environ[NOTES]).read_text().splitlines())
    return sorted(Note(float(when), session, what) for when, session, what in rows)


class _Builder(StandInBuilder):
    def __str__(self):
        return "no tools"

    def candidate(self, workload, source):
        return super().candidate(workload, "hang" if "spin<<<" in source else "honest")


def open_stand_in(workload, placing, settings, cache, seed):
    target = Target("shared-gpu", "hbm", 2, (Gpu("Paper GPU", os.environ[CARD], "sm_90"),), {})
    return Cascade(workload, target, _Builder(Path(tempfile.mkdtemp(dir=cache()))), settings)


def _note(what):
    with Path(os.environ[NOTES]).open("a") as file:
        file.write(f"{time.monotonic()} {Path(sys.argv[1]).parent.name} {what}\n")


def _turn(pool, turn=WorkerPool.turn):
    _note("asks")
    return turn(pool)


def _race(*arguments, race=Referee.race):
    _note("begins")
    try:
        return race(*arguments)
    finally:
        _note("ends")


if __name__ == "__main__":
    WorkerPool.turn, Referee.race = _turn, _race
    if CARD in os.environ:
        choose.open_cascade = open_stand_in
    daemon.main()
