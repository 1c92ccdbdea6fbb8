"""Bisecting, exporting and reporting after real searches of a program and of a scored file."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import ROOT, git
from tests.results.test_export import make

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
    shutil.copy(ROOT / "tests/data/standalone/average.cu", "my sum.cu")
    cuco("run", "my sum.cu", "--target", "emulator", "--session", "s", "--headless")


def test_a_programs_gain_is_named_and_reported_as_its_own_word(program, cuco, status):
    found = json.loads(cuco("bisect", "--json").stdout)
    assert (found["kind"], found["changes"][-1]["name"]) == ("gain", "kPasses")
    assert found["trials"][0]["ms"] == status()["best"]["ms"]
    assert "self-reported" in found["trials"][0]["timing"]
    assert "needs an evaluator" in cuco("bisect", "--min-score", 1, code=2).stderr
    markdown = cuco("report", "--markdown").stdout
    assert "self-reported" in markdown
    assert "with all communication removed" not in markdown
    assert "verdict is the program's own. The time is for all of main" in markdown
    cuco("export", "--branch", "faster")
    assert git("diff", "--name-only", "main", "faster") == "my sum.cu"


def test_a_check_that_cannot_fail_is_owned_up_to(cuco):
    shutil.copy(ROOT / "tests/data/standalone/average.cu", "sum.cu")
    cuco("run", "sum.cu", "-DBLIND", "--target", "emulator", "--candidates", 1, "--headless")
    assert "with all communication removed" in cuco("report", "--markdown").stdout
    cuco("export", "--branch", "blind")
    assert "with all communication removed" in git("log", "-1", "blind")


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
    for bound, kind in ((-5, "gain"), (0, None)):
        found = json.loads(cuco("bisect", "--json", "--min-score", bound).stdout)
        assert (found["kind"], found["message"].endswith(f"a score of {bound}")) == (kind, True)
    assert "not both" in cuco("bisect", "--min-score", 1, "--max-ms", 1, code=2).stderr
    assert "finite" in cuco("bisect", "--min-score", "nan", code=2).stderr
    assert (
        "\nerror: The evaluator does the building" in cuco("bisect", "--build-only", code=2).stderr
    )
    cuco("report")
    for text in (Path("s.html").read_text(), cuco("report", "--markdown").stdout):
        assert "Score -2 against -9 for the seed" in text
        assert "Timeline" not in text
        assert "self-reported" in text
        assert " ms" not in text.partition("</style>")[2 if "</style>" in text else 0]
    cuco("export")
    assert {path.name for path in Path("s-2").iterdir()} == {"README.md", "candidate.py", "seed.py"}
    assert "score -2 against -9 for the seed; self-reported" in Path("s-2/README.md").read_text()


def test_cuda_that_only_its_evaluator_can_build_gets_no_makefile(cuco):
    Path("kernels.cu").write_text("#include <nccl.h>\n__global__ void kernel() {}\n")
    Path("evaluate.py").write_text('def evaluate(path):\n    return {"combined_score": 1}\n')
    cuco("run", "kernels.cu", "--evaluator", "evaluate.py", "--headless")
    cuco("export", "-o", "out")
    assert {path.name for path in Path("out").iterdir()} == {"README.md", "candidate.cu", "seed.cu"}
