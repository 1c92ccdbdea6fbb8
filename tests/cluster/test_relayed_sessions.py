"""Slots, Slurm's jobs and ranks as processes, all in one session."""

import sys
from pathlib import Path

import psutil

from tests.conftest import until
from tests.support.cascades import MANIFEST, REFERENCE
from tests.support.sessions import session_fixture  # noqa: F401
from tests.support.stand_in_relay import pretend

CONFIG = """
[cluster]
launcher = "slurm"
parallel = 2
forward = ["PRETEND_*"]
[measure]
rounds = 6
timeout = 600
"""


def source(behaviour):
    block = f"// EVOLVE-BLOCK-START kernels\n// does: {behaviour}\n// EVOLVE-BLOCK-END\n"
    return f'#include "cuco.h"\n{block}'


def hanging():
    """What the stand-in starts, under this test's Slurm."""
    ours = set(psutil.Process().children(recursive=True))
    everyone = psutil.process_iter(["cmdline"])
    lines = (" ".join(each.info["cmdline"] or ()) for each in everyone if each in ours)
    return any(line.startswith("sleep 600.") for line in lines)


def test_each_result_is_its_own_through_a_pre_emption_and_a_veto(session, slurm, repo, monkeypatch):
    engine = sys.executable, "-P", "-m", "tests.support.relayed_engine"
    monkeypatch.setattr("engine.session.lifecycle.ENGINE", engine)
    monkeypatch.setattr("engine.machine.provisional.find_toolchain", lambda: "no tools")
    pretend(monkeypatch, "localhost localhost", cards=8)
    for name, text in {
        ".cuco/config.toml": CONFIG,
        "own/workload.toml": MANIFEST,
        "own/reference.py": REFERENCE,
        "own/seed.cu": source("honest"),
    }.items():
        (repo / name).parent.mkdir(exist_ok=True)
        (repo / name).write_text(text)
    other = slurm.fill()
    session.start(workload="own")
    for behaviour in ("hang", "fast", "crash"):
        Path("mine.cu").write_text(source(behaviour))
        session("seed", "mine.cu")
    slurm("scancel", other)

    until(hanging)
    urgent = slurm.fill("urgent")
    until(lambda: any("pre-empted. #2 goes back" in each for each in session.log("warning")))
    slurm("scancel", urgent)
    until(lambda: session.ids("running") == [2] and hanging(), 120)
    session("veto", 2)
    session.reach("finished")
    results = [(each["status"], each["speedup"]) for each in session.listed()]
    assert results == [("verified", 1), ("vetoed", None), ("verified", 4), ("failed", None)]
    assert not slurm.jobs() and not hanging()
