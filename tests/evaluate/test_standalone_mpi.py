"""Programs built with nvcc and run by a real mpirun. Only the card is made up."""

import json
import shutil
from contextlib import closing

import psutil
import pytest

from engine.cluster import ClusterSettings
from engine.config import MeasureSettings
from engine.confine import sandbox
from engine.errors import JobLostError
from engine.evaluate.choose import open_cascade
from engine.launch.mpirun import Mpirun
from engine.machine.gpus import Gpu
from engine.machine.placing import Placing
from engine.propose.knobs import retune
from engine.workload.load import load_workload
from tests.conftest import ROOT, git, until

HERE = ROOT / "tests/data/standalone"
INSTALLED = HERE / "installed"

pytestmark = [pytest.mark.nvcc, pytest.mark.usefixtures("emulator", "program")]


@pytest.fixture
def program(repo, monkeypatch, build_cache):
    cards = [Gpu("Made-up card", f"GPU-made-up-{n}", "sm_90") for n in range(2)]
    monkeypatch.setattr("engine.machine.gpus.find_gpus", lambda: cards[:1])
    monkeypatch.setattr("engine.session.project.Project.cache", lambda _: build_cache)
    shutil.copy(HERE / "no_card.cu", repo)
    (repo / ".cuco").mkdir()
    (repo / ".cuco/config.toml").write_text("[measure]\nruns = 1\n")
    return cards


@pytest.fixture
def opened(build_cache):
    def open_program(*arguments, runs=1, timeout=60, placing=None):
        given = {"arguments": arguments, "build": {"include": [str(INSTALLED)]}}
        workload = load_workload("no_card.cu", None, given)
        settings = MeasureSettings(runs=runs, timeout=timeout)
        placing = placing or Placing("auto", None, 2)
        return closing(open_cascade(workload, placing, settings, lambda: build_cache, 0))

    return open_program


def changed(evaluator):
    return retune(evaluator.workload.seed, {"kChanged": 1})


def test_a_search_ranks_by_the_slowest_rank(cuco, listed, status):
    cuco("run", "no_card.cu", "-I", INSTALLED, "--headless")
    assert [(c["status"], c["ms"], c["speedup"]) for c in listed()] == [
        ("verified", 4, 1),
        ("verified", 2, 2),
    ]
    assert (status()["timing"], status()["warnings"]) == ("self-reported (shared GPU)", [])
    assert "Cuco-Timing: self-reported" in git("log", "-1", "cuco/no_card-1/best")
    assert git("ls-tree", "--name-only", "cuco/no_card-1/best") == "no_card.cu\nnotes.txt"
    assert "[1] Time: 2.0 ms" in cuco("show", 2).stdout
    assert "no step" in cuco("timeline", code=2).stderr


@pytest.mark.parametrize(
    ("fault", "kind", "words"),
    [
        ("wrong", "exit", "rank 1 prints: Verification: FAIL"),
        ("silent", "protocol", "rank 1 does not print `Verification: PASS`"),
        ("crash", "crash", "rank 1 was ended by signal 6"),
    ],
)
def test_every_rank_must_pass(opened, fault, kind, words):
    with opened(fault) as evaluator:
        evaluator.adopt_seed()
        failure = evaluator.evaluate(changed(evaluator)).failure
    assert failure.kind == kind
    assert words in failure.message


def test_runs_alternate_and_one_failure_among_them_fails(opened, tmp_path, monkeypatch):
    monkeypatch.setenv("CUCO_SANDBOX", "off")
    with opened("flaky", str(order := tmp_path / "order"), runs=2) as evaluator:
        evaluator.adopt_seed()
        outcome = evaluator.evaluate(changed(evaluator), to_beat=1)
    assert outcome.failure.message.startswith("rank 1 prints: Verification: FAIL")
    # The seed alone; the two in turn; the would-be champion again; the seed, to clear the card.
    assert order.read_text() == "00" + "1001" + "1" + "0"


@pytest.mark.parametrize("setting", ["on", "off"])
def test_a_time_out_leaves_no_process(opened, monkeypatch, tmp_path, setting):
    monkeypatch.setenv("CUCO_SANDBOX", setting)
    mark = str(tmp_path / "mark")
    with opened("hang", "/dev/null", mark, timeout=2) as evaluator:
        evaluator.adopt_seed()
        assert evaluator.evaluate(changed(evaluator)).failure.kind == "hang"

    def is_left(process):
        return mark in " ".join(process.info["cmdline"] or ())

    until(lambda: not any(map(is_left, psutil.process_iter(["cmdline"]))))


def test_where_the_emulator_cannot_run_it_the_blind_check_is_a_real_run(cuco):
    def check(*flags, code=0):
        arguments = "check", "no_card.cu", "-I", INSTALLED, "--json", *flags
        found = json.loads(cuco(*arguments, code=code).stdout)
        return [each["kind"] for each in found["findings"]]

    assert check("--arg", "unemulated") == ["note"]
    assert check("--arg", "unemulated-blind", "--max-ms", 3.9, code=1) == ["slow", "note", "blind"]


@pytest.mark.skipif(sandbox.why_not() is not None, reason=str(sandbox.why_not()))
def test_a_manifests_settings_reach_the_ranks_and_the_repository_does_not(repo, build_cache):
    manifest = f"""kind = "standalone"\nsource = "no_card.cu"\nranks = 3
        build.include = ["{INSTALLED}"]\nenvironment.SHOW = "{repo}/notes.txt"\n"""
    (repo / "workload.toml").write_text(manifest)
    workload, cache = load_workload("."), build_cache
    options = Placing("auto", None, workload.spec.ranks), MeasureSettings(runs=1), lambda: cache
    with closing(open_cascade(workload, *options)) as evaluator:
        outcome = evaluator.adopt_seed()
    assert outcome.measurements[0].timing.ms == 7
    assert "[2] can read: 0" in outcome.log


@pytest.fixture
def hosts_cards(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 9.0\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")


def test_a_search_runs_in_a_slurm_job_and_gives_it_back(slurm, hosts_cards, cuco, listed):
    cuco("run", "no_card.cu", "-I", INSTALLED, "--headless", "--launcher", "slurm")
    assert [(c["status"], c["ms"]) for c in listed()] == [("verified", 4), ("verified", 2)]
    assert "Slurm's default partition" in cuco("status").stdout
    assert not slurm.jobs()


@pytest.mark.usefixtures("hosts_cards")
def test_a_hostfile_places_the_ranks_and_a_lost_job_is_no_verdict(opened, tmp_path, monkeypatch):
    (tmp_path / "hosts").write_text("localhost slots=2\n")
    cluster = ClusterSettings(launcher="mpirun", hostfile=str(tmp_path / "hosts"))

    def lose(_):
        raise JobLostError("the job was pre-empted", "Try again.")

    with opened("crash", placing=Placing("auto", None, 2, cluster=cluster)) as evaluator:
        assert evaluator.adopt_seed().measurements[0].timing.ms == 4
        monkeypatch.setattr(Mpirun, "check", lose)
        with pytest.raises(JobLostError):
            evaluator.evaluate(changed(evaluator))


def test_each_slot_has_a_card_of_its_own(opened, program, monkeypatch):
    monkeypatch.setattr("engine.machine.gpus.find_gpus", lambda: program)
    for slot, card in enumerate(program):
        placing = Placing("shared-gpu", None, 2, cluster=ClusterSettings(parallel=2), slot=slot)
        with opened(placing=placing) as evaluator:
            assert evaluator.target.gpus == (card,)
