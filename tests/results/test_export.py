"""`cuco export`: real make and nvcc, the exported main on the emulator, and real git."""

import json
import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from engine.emulate.run import Limits, Trial
from engine.emulate.standalone import check_program
from engine.emulate.toolkit import Toolkit
from engine.evaluate.build import default_cache
from engine.evaluate.results import Finding, Outcome
from engine.machine.placing import Placing
from engine.machine.toolchain import find_nccl
from engine.propose.lowering import lower
from engine.resources import NATIVE
from engine.space.directive import Directive
from engine.workload.load import load_workload
from tests.conftest import ROOT, git
from tests.support.lineages import planted, relay, write_relay

pytestmark = pytest.mark.usefixtures("repo")

SOURCE = Path("relay/seed.cu")
# Stands in for the Makefile's two libraries, since the emulator takes one file.
ALL_IN_ONE = """
#define USE_MPI
#include <nccl_device.h>
#include "cuco.h"
#define cuco_create create_seed
namespace seed {
#include "seed.cu"
}
#undef cuco_create
#define cuco_create create_candidate
namespace candidate {
#include "candidate.cu"
}
#include "main.cu"
"""


def plant_gin(placing):
    workload = load_workload(str(write_relay(relay(2))))
    directive = Directive.of(backend="gin")
    with planted("relay", placing, "measured (shared GPU)") as line:
        line.add(lower(workload.seed, workload.spec.schedule, directive), directive=directive)


def make(folder, *arguments, **variables):
    """With nothing of Python's in reach."""
    kept = {k: v for k, v in os.environ.items() if k in ("LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES")}
    path = [each for each in os.get_exec_path() if not Path(each, "cuco").exists()]
    env = kept | {"PATH": ":".join(path), **variables}
    command = ["make", "-j4", *arguments]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=600)


def emulate(folder, ranks, *arguments):
    (path := Path(folder, "all.cu")).write_text(ALL_IN_ONE)
    trial, flags = Trial(ranks, ranks, arguments=arguments), [f"-I{path.resolve().parent}/include"]
    with closing(Toolkit(default_cache())) as toolkit:
        return check_program(toolkit, path, flags, trial, Limits(20))


@pytest.mark.nvcc
def test_make_builds_it_without_this_tool(cuco, tmp_path):
    plant_gin(Placing("shared-gpu", "pcie", 2))
    cuco("export", "-o", "out")
    folder = Path("out").rename(tmp_path / "moved elsewhere")
    assert "Set NCCL_HOME" in make(folder, NCCL_HOME="/nowhere").stdout
    built = make(folder, "all", "loopback.so")
    assert built.returncode == 0, built.stderr
    ran = subprocess.run([folder / "compare", "row=1"], env={}, capture_output=True, text=True)
    assert (ran.returncode, "rows=64" in ran.stderr) == (2, True)
    linked = subprocess.check_output(["ldd", folder / "compare"], env={}, text=True)
    assert str(find_nccl().binary) in linked
    shared = make(folder, "-n", "run-shared", "RANKS=4").stdout
    assert "CUCO_LOOPBACK_LINK=pcie" in shared
    assert "NCCL_LSA_TEAM_SIZE=1" in shared
    readme = (folder / "README.md").read_text()
    assert "6.000 ms (95%: 5.875 to 6.250), 2.00x over the seed; measured (shared GPU)" in readme
    assert "RDMA" in readme


@pytest.mark.nvcc
def test_a_workloads_own_sources_flags_and_environment_go_with_it(cuco):
    with planted(shutil.copytree(ROOT / "tests/data/several_files", "several files")):
        pass
    cuco("export", "-o", "out")
    built = make("out", "candidate.so")  # it links with no symbol left undefined
    assert built.returncode == 0, built.stderr
    assert make("out", "-s", "--eval=say:;@echo $$SEVERAL_FILES", "say").stdout == "good day\n"


@pytest.mark.nvcc
def test_quoted_includes_find_the_exported_headers_and_no_others(cuco):
    folder = write_relay(relay(2))
    source = folder / "my src/seed.cu"
    source.parent.mkdir()
    (folder / "seed.cu").unlink()
    source.write_text(f'#include "../up.h"\n#include "ranks.h"\nint sum = kUp + kMine;\n{relay(2)}')
    (folder / "up.h").write_text("constexpr int kUp = 1;\n")
    (folder / "my src/ranks.h").write_text("constexpr int kMine = 1;\n")  # as one of ours is named
    manifest = folder / "workload.toml"
    manifest.write_text(f'source = "my src/seed.cu"\n{manifest.read_text()}')
    with planted(folder):
        pass
    cuco("export", "-o", "out")
    Path("up.h").write_text("#error outside the exported folder\n")
    built = make("out", "candidate.so")
    assert built.returncode == 0, built.stderr
    assert 'nvcc" -std' not in make("out", "-n", "candidate.so").stdout
    assert 'nvcc" -std' in make("out", "-n", "-W", "workload/my src/ranks.h", "candidate.so").stdout


@pytest.mark.gpu
def test_it_runs_on_one_gpu(cuco):
    plant_gin(Placing("shared-gpu", "hbm", 2))
    cuco("export", "-o", "out")
    for link in ("hbm", "pcie"):
        ran = make("out", "run-shared", f"LINK={link}", "ARGS=rows=4096 width=256")
        print(ran.stdout[-400:])
        assert ran.returncode == 0, ran.stdout + ran.stderr
        assert "Verification: PASS" in ran.stdout


@pytest.mark.usefixtures("emulator")
def test_its_main_passes_a_right_candidate_and_fails_a_wrong_one(cuco):
    plant_gin(Placing("emulator", None, 2))
    cuco("export", "-o", "out")
    outcome = emulate("out", 3, "steps=2", "rows=5")
    assert outcome.findings == []
    assert "median of 2 steps" in outcome.log
    assert "Verification: PASS" in outcome.log
    wrong = relay(1).replace("(rank + 1) % s.ranks, previous", "rank, previous = rank, _")
    Path("out/candidate.cu").write_text(wrong)
    outcome = emulate("out", 2, "steps=1", "rows=5")
    assert outcome.failure.kind == "exit"
    assert "40 of 40 elements of 'y' differ" in outcome.log


def test_ranks_that_are_threads_meet_and_agree(tmp_path):
    (source := tmp_path / "threads.cpp").write_text("""
        #include "ranks.h"
        int main() {
          return ranks::run(3, [](const ranks::Place& place) {
            for (int round = 0; round < 50; ++round) {
              int word = place.rank == 0 ? round : -1;
              ranks::broadcast(place, &word, sizeof word);
              if (ranks::largest(place, word + (place.rank + round) % 3) != round + 2) return 1;
            }
            return place.rank == 1 ? 4 : 0;
          });
        }""")
    flags = "-std=c++20", "-pthread", f"-iquote{NATIVE / 'export'}"
    subprocess.run(["g++", *flags, source, "-o", tmp_path / "threads"], check=True)
    assert subprocess.run([tmp_path / "threads"]).returncode == 4


@pytest.fixture
def tracked():
    write_relay(relay(2))
    git("add", ".")
    git("commit", "-qm", "Add the relay")
    with planted("relay") as line:
        line.add(relay(3))
        line.add(relay(1), "once\nCuco-Id: 99")
        line.add(relay(4), outcome=Outcome(Finding("mismatch", "wrong")))


def commit(path, text):
    Path(path).write_text(text)
    git("commit", "-qm", f"Change {path}", "--", path)


def test_nothing_is_overwritten_and_only_a_result_is_exported(tracked, cuco):
    assert json.loads(cuco("export", "--json").stdout)["folder"] == "s-3"
    assert Path("s-3/candidate.cu").read_text() == relay(1)
    Path("s-3/candidate.cu").write_text("mine")
    git("branch", "taken/below")
    for flags, words in [
        ((), "already exists"),
        (("-o", "notes.txt"), "already exists"),
        (("--branch", "main"), "already exists"),
        (("--branch", "taken"), "already exists"),
        (("--branch", "two words"), "cannot name"),
        (("--branch", "new", "-o", "new"), "not both"),
        ((4,), "is failed"),
        ((1, "--branch", "new"), "already has"),
    ]:
        assert words in cuco("export", *flags, code=2).stderr
    assert Path("s-3/candidate.cu").read_text() == "mine"


def test_a_branch_is_one_commit_on_the_present_head(tracked, cuco):
    commit("notes.txt", "later\n")
    Path("notes.txt").write_text("staged\n")
    git("add", "notes.txt")
    before = git("status", "-sb")
    made = json.loads(cuco("export", "--branch", "faster", "--json").stdout)
    assert git("status", "-sb") == before
    assert git("rev-list", "main..faster") == made["commit"]
    assert git("rev-parse", "faster^") == git("rev-parse", "main")
    assert git("diff", "--name-only", "main", "faster") == str(SOURCE)
    assert git("log", "-1", "--format=%(trailers:key=Cuco-Id,valueonly)", "faster") == "3"
    assert "3.00x over the seed; modelled" in git("log", "-1", "faster")
    git("fsck", "--strict")
    git("merge", "--ff-only", "faster")
    assert SOURCE.read_text() == relay(1)
    cuco("export", 2, "--branch", "another")  # it replaces a candidate, and so loses nothing
    assert git("show", f"another:{SOURCE}") == relay(3).strip()


def test_the_printed_merge_works_on_a_workload_that_was_never_committed(cuco, repo, monkeypatch):
    with planted(write_relay(relay(2), "my relay")) as line:
        line.add(relay(1))
    monkeypatch.chdir("my relay")
    made = cuco("export", "--branch", "faster")
    assert "uncommitted my relay/seed.cu, my relay/workload.toml" in made.stderr
    subprocess.run(made.stdout.split("`")[1], shell=True, check=True)
    monkeypatch.chdir(repo)
    assert Path("my relay/seed.cu").read_text() == relay(1)
    assert git("show", "stash^3:my relay/seed.cu") == relay(2).strip()


def test_the_printed_command_works_before_the_first_commit(cuco, repo):
    git("update-ref", "-d", "HEAD")
    with planted(write_relay(relay(2), "my relay")) as line:
        line.add(relay(1))
    subprocess.run(cuco("export", "--branch", "new").stdout.split("`")[1], shell=True, check=True)
    assert git("rev-parse", "main") == git("rev-parse", "new")
    assert Path("my relay/seed.cu").read_text() == relay(1)
    assert git("show", "stash:my relay/seed.cu") == relay(2).strip()
    assert Path("notes.txt").read_text() == "first\n"


def test_later_commits_to_the_workload_are_never_undone(tracked, cuco):
    manifest = Path("relay/workload.toml")
    commit(manifest, f"# Mine.\n{manifest.read_text()}")
    assert "workload.toml has changed" in cuco("export", "--branch", "kept").stderr
    assert git("diff", "--name-only", "main", "kept") == str(SOURCE)
    commit(SOURCE, f"// Mine.\n{relay(2)}")
    remedy = cuco("export", "--branch", "refused", code=2).stderr.split("`")[1]
    assert git("branch", "--list", "refused") == ""
    subprocess.run(remedy, shell=True, check=True)
    assert SOURCE.read_text() == f"// Mine.\n{relay(1)}"
