"""The race check as a stage before the GPU, and candidates that it cannot run."""

import json
from contextlib import closing

import pytest

from benchmarks.emulator import lowered, race_check
from benchmarks.mutations import RELAY
from engine.config import MeasureSettings
from engine.evaluate.cascade import Cascade
from engine.evaluate.results import Finding
from engine.machine.target import Target
from engine.space.directive import Directive
from tests.conftest import git
from tests.support.cascades import make_cascade
from tests.support.stand_in_builder import StandInBuilder
from tests.support.table import GPU, TableCascade

UNCHECKED = Finding("unchecked", "no race check: inline PTX is not emulated")


def with_races(workload, races, folder):
    target = Target("shared-gpu", "hbm", 2, (GPU,), {})
    return closing(
        Cascade(workload, target, StandInBuilder(folder), MeasureSettings(rounds=6), races)
    )


def test_a_race_is_rejected_before_any_worker_loads_it(emulator, tmp_path, monkeypatch):
    source = lowered(RELAY, Directive.of(backend="gin")).replace("gin.flush(issuer());", "")
    with race_check(RELAY, 2) as races, with_races(RELAY, races, tmp_path) as cascade:
        monkeypatch.setattr(cascade, "load", lambda *_: pytest.fail("it reached the GPU"))
        assert cascade.evaluate(source).failure.kind == "race"


def test_what_only_the_gpu_can_run_is_measured_and_unchecked(emulator, tmp_path):
    with make_cascade(tmp_path) as plain:
        workload = plain.workload  # its source is a word for the stand-in worker, and no C++
    with race_check(workload, 2) as races, with_races(workload, races, tmp_path) as cascade:
        outcome = cascade.adopt_seed()
        assert (outcome.is_unchecked, outcome.score) == (True, 1)
        assert cascade.evaluate("cached").failure.kind == "mismatch"


def flag_unchecked(monkeypatch, method, applies):
    original = getattr(TableCascade, method)

    def flagging(self, *arguments):
        outcome = original(self, *arguments)
        outcome.flags += [UNCHECKED] if applies(*arguments) else []
        return outcome

    monkeypatch.setattr(TableCascade, method, flagging)


def test_an_unchecked_candidate_is_no_champion_parent_or_commit(
    repo, cuco, table, listed, monkeypatch
):
    flag_unchecked(monkeypatch, "evaluate", lambda source, *_: "placement=tile-" in source)
    cuco("run", "moe", "--candidates", 30, "--seed", 1)
    candidates, best = listed(), json.loads(cuco("status", "--json").stdout)["best"]
    unchecked = [each for each in candidates if each["status"] == "unchecked"]
    assert best["status"] == "verified"
    assert min(each["ms"] for each in unchecked) < best["ms"]
    assert {each["commit"] for each in unchecked} == {None}
    assert {each["id"] for each in unchecked}.isdisjoint(each["parent"] for each in candidates)


def test_an_unchecked_seed_lets_unchecked_candidates_win(repo, cuco, table, monkeypatch):
    flag_unchecked(monkeypatch, "adopt_seed", lambda: True)
    flag_unchecked(monkeypatch, "evaluate", lambda *_: True)
    cuco("run", "moe", "--candidates", 6, "--seed", 1)
    best = json.loads(cuco("status", "--json").stdout)["best"]
    assert (best["status"], best["commit"]) == ("unchecked", git("rev-parse", "cuco/moe-1/best"))
    assert "Cuco-Unchecked: for races" in git("log", "-1", "cuco/moe-1/best")
