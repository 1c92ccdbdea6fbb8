"""A session that submits its own job starts before it knows its hardware."""

import pytest

from engine.space.directive import Backend
from tests.conftest import open_store
from tests.support.table import TableCascade

NO_RDMA = dict.fromkeys((Backend.GIN, Backend.HYBRID), "GIN needs an RDMA network card")
RUN = "run", "moe", "--launcher", "slurm", "--candidates", 3, "--headless"


@pytest.fixture
def before(repo, monkeypatch):
    """The hardware's name and the count of candidates, each time that a cascade is opened."""
    found = []

    def open_table(workload, *_):
        with open_store() as store:
            found.append((store.progress().key.hardware, len(store.candidates())))
        return TableCascade(workload, NO_RDMA)

    monkeypatch.setattr("engine.evaluate.choose.open_cascade", open_table)
    monkeypatch.setattr("engine.machine.provisional.find_toolchain", lambda: "no tools")
    return found


def test_nothing_is_proposed_until_the_hardware_is_known(before, cuco, listed):
    cuco(*RUN)
    assert before == [("GPUs that Slurm has yet to give", 1)]
    assert [each["status"] for each in listed()] == ["verified"] * 3
    assert listed()[1]["directive"]["backend"] == "lsa"
    with open_store() as store:
        assert "Slurm" not in store.progress().key.hardware


def test_a_pin_that_the_hardware_rules_out_is_refused_then(before, cuco, listed):
    assert "RDMA" in cuco(*RUN, "--pin", "backend=gin", code=2).stderr
    cuco("unpin", "backend")
    cuco("resume", "--headless")
    assert [each["status"] for each in listed()] == ["verified"] * 3


def test_an_evaluator_takes_no_launcher_from_the_config(repo, cuco, status):
    (repo / ".cuco").mkdir()
    (repo / ".cuco/config.toml").write_text('[cluster]\nlauncher = "slurm"\n')
    (repo / "mine.py").write_text("# EVOLVE-BLOCK-START\nx = 1\n# EVOLVE-BLOCK-END\n")
    (repo / "judge.py").write_text("def evaluate(path):\n    return {'combined_score': 1.0}\n")
    assert "Slurm" not in cuco("run", "mine.py", "--evaluator", "judge.py", "--headless").output
    assert status()["state"] == "finished"
