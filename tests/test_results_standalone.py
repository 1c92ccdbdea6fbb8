"""Bisecting, exporting and reporting after real searches of a program and of a scored file."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import ROOT, git
from tests.test_export import make

pytestmark = pytest.mark.usefixtures("repo", "emulator")

GUESS = """# EVOLVE-BLOCK-START
def guess():
    return {}
# EVOLVE-BLOCK-END
"""
EVALUATOR = """import runpy
def evaluate(path):
    return {"combined_score": -abs(runpy.run_path(path)["guess"]() - 10)}
"""


@pytest.fixture(autouse=True)
def this_checkout(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=":")


@pytest.fixture
def program(cuco):
    shutil.copy(ROOT / "tests/standalone/average.cu", "my sum.cu")
    cuco("run", "my sum.cu", "--target", "emulator", "--session", "s", "--headless")


def test_a_programs_gain_is_named_and_reported_as_its_own_word(program, cuco, status):
    found = json.loads(cuco("bisect", "--json").stdout)
    assert (found["kind"], found["changes"][-1]["name"]) == ("gain", "kPasses")
    assert found["trials"][0]["ms"] == status()["best"]["ms"]
    assert "self-reported" in found["trials"][0]["timing"]
    markdown = cuco("report", "--markdown").stdout
    assert "self-reported" in markdown
    assert "not seen to notice" not in markdown
    assert "come from the program or its evaluator" in markdown
    cuco("export", "--branch", "faster")
    assert git("diff", "--name-only", "main", "faster") == "my sum.cu"


def test_a_check_that_cannot_fail_is_owned_up_to(cuco):
    shutil.copy(ROOT / "tests/standalone/average.cu", "sum.cu")
    cuco("run", "sum.cu", "-DBLIND", "--target", "emulator", "--candidates", 1, "--headless")
    assert "not seen to notice" in cuco("report", "--markdown").stdout


@pytest.mark.nvcc
def test_make_builds_a_program_with_mpi(program, cuco):
    cuco("export", "-o", "out")
    built = make("out", "candidate")
    assert built.returncode == 0, built.stderr
    linked = subprocess.check_output(["ldd", "out/candidate"], env={}, text=True)
    assert "libmpi" in linked
    assert "not found" not in linked
    assert "mpirun -np 2 ./candidate" in make("out", "-n", "run").stdout


def test_scores_without_times(cuco):
    Path("guess.py").write_text(GUESS.format(1))
    Path("evaluate.py").write_text(EVALUATOR)
    flags = "--evaluator", "evaluate.py", "--python", sys.executable, "--session", "s"
    cuco("run", "guess.py", *flags, "--headless")
    Path("better.py").write_text(GUESS.format(8))
    cuco("seed", "better.py")
    cuco("resume", "--headless")
    found = json.loads(cuco("bisect", "--json").stdout)
    assert (found["kind"], found["suspects"]) == ("gain", [2])
    assert [each["score"] for each in found["trials"]] == [-2, -9]
    assert "only scores" in cuco("bisect", "--max-ms", 1, code=2).stderr
    cuco("report")
    for text in (Path("s.html").read_text(), cuco("report", "--markdown").stdout):
        assert "as its score, from -9 for the seed" in text
        assert "self-reported" in text
        assert " ms" not in text.partition("</style>")[2 if "</style>" in text else 0]
    cuco("export")
    assert {path.name for path in Path("s-2").iterdir()} == {"README.md", "candidate.py", "seed.py"}
    assert "score -2; self-reported" in Path("s-2/README.md").read_text()
