"""Real git and the real `cuco check` on the emulator, over lineages with planted faults."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from engine.evaluate.results import Finding, Timing
from engine.machine.placing import Placing
from engine.propose.lowering import lower
from engine.results.bisect import Bisection, Trial
from engine.results.lineage import lineage
from engine.results.worktree import temporary_worktree
from engine.space.directive import Directive
from engine.workload.load import load_workload
from tests.conftest import ROOT, git, open_store
from tests.support.lineages import planted, relay, write_relay

pytestmark = pytest.mark.usefixtures("emulator", "repo")

CUCO = str(Path(sys.executable).with_name("cuco"))
CHECK = "check", "relay", "--target", "emulator", "--seed", "1"
CAPPED = "std::min<size_t>(s.x.bytes(), 4096)"  # enough for 128 rows
NOT_EMULATED = '__global__ void fence() { asm volatile("membar.sys;"); }'
GAIN, UNJUDGED, WRONG, SLOW = 2, 3, 5, 6


@pytest.fixture(autouse=True)
def this_checkout(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=":")


@pytest.fixture
def commits(listed):
    with planted(write_relay(relay(2))) as line:
        line.add(relay(1), "once is enough", knobs=(("kTimes", 1),))
        line.add(relay(1, extra=NOT_EMULATED))
        line.add(relay(1, extra="// harmless"))
        line.add(relay(1, CAPPED), "no step has more than a page")
        line.add(relay(3, CAPPED), "thrice, to be sure")
        line.add(relay(3, CAPPED, "// harmless"))
    git("clean", "-fdq", "relay")
    return {each["id"]: each["commit"] for each in listed()}


@pytest.fixture
def bisect(cuco):
    return lambda *flags, code=0: json.loads(cuco("bisect", "--json", *flags, code=code).stdout)


def git_bisect(good, *flags):
    git("bisect", "start", "cuco/s/best", good)
    git("bisect", "run", CUCO, *CHECK, *flags)
    return git("rev-parse", "refs/bisect/bad")


def test_git_bisect_run_finds_the_commit_that_is_wrong_on_a_new_shape(commits):
    assert git_bisect("main", "--shape", "rows=200") == commits[WRONG]
    assert f"git bisect skip {commits[UNJUDGED]}" in git("bisect", "log")


def test_git_bisect_run_finds_the_commit_that_is_slow(commits, cuco):
    git("checkout", "-q", commits[GAIN])
    fast = json.loads(cuco(*CHECK, "--json").stdout)["ms"]
    assert git_bisect(commits[GAIN], "--max-ms", str(1.1 * fast)) == commits[SLOW]


def test_the_reference_is_the_seed_in_a_clone_and_after_a_squash(commits, cuco, monkeypatch):
    def check(*flags, code):
        said = json.loads(cuco(*CHECK, "--shape=rows=200", "--json", *flags, code=code).stdout)
        return said["reference"], [each["kind"] for each in said["findings"]]

    cuco("export", "--branch", "squashed")
    git("clone", "-q", ".", "../clone", "--branch", "cuco/s/best")
    monkeypatch.chdir("../clone")
    assert check(code=1) == (commits[1], ["mismatch"])
    git("checkout", "-q", "squashed")
    assert check(code=1) == (commits[1], ["mismatch"])
    assert check("--reference", commits[GAIN], code=1) == (commits[GAIN], ["mismatch"])
    assert check("--reference", "self", code=1)[0] is None  # it leaves its output unwritten
    assert "--reference" in cuco(*CHECK, "--reference", "origin/main", code=2).stderr
    Path("relay/seed.cu").write_text(f"{relay(1)}// Now another program.\n")
    assert check(code=0) == (None, [])


def test_a_wrong_result_that_agrees_with_itself_is_found(cuco):
    with planted(write_relay(relay(2))) as line:
        line.add(relay(1).replace("(rank + 1) % s.ranks, previous", "rank, previous = rank, _"))
    git("checkout", "-qf", "cuco/s/best")
    assert "mismatch" in cuco(*CHECK, code=1).stdout
    cuco(*CHECK, "--reference", "self")


def test_it_names_a_gain_and_leaves_the_users_own_bisection_alone(commits, bisect, repo):
    git("bisect", "start", "cuco/s/best", "main")
    Path("notes.txt").write_text("staged\n")
    git("add", "notes.txt")
    (hook := repo / ".git/hooks/post-checkout").write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    looks = ("status", "-s"), ("rev-parse", "HEAD"), ("bisect", "log"), ("worktree", "list")
    before = [git(*each) for each in (*looks, ("for-each-ref",))]
    found = bisect(4)
    assert [git(*each) for each in (*looks, ("for-each-ref",))] == before
    assert (found["kind"], found["candidate"]["id"], found["before"]) == ("gain", GAIN, 1)
    assert found["changes"] == [{"name": "kTimes", "from": None, "to": 1}]
    assert found["rationale"] == "once is enough"
    assert "+    for (int i = 0; i < 1; ++i)" in found["diff"]
    assert {each["timing"] for each in found["trials"] if each["ms"]} == {"modelled"}


def test_it_names_what_fails_on_a_new_shape(commits, cuco):
    printed = cuco("bisect", WRONG, "--shape", "rows=200").stdout
    for words in (f"#{WRONG} host", "no step has more than a page", "mismatch", CAPPED):
        assert words in printed
    assert "has no 'row'" in cuco("bisect", "--shape", "row=1", code=2).stderr
    assert len(git("worktree", "list").splitlines()) == 1


def test_it_names_what_fails_on_more_ranks(bisect):
    with planted(write_relay(relay(2))) as line:
        line.add(relay(1))
        line.add(relay(1, "(s.ranks < 4 ? s.x.bytes() : 4)"))
    found = bisect("--ranks", 4)
    assert (found["kind"], found["suspects"]) == ("failure", [3])


@pytest.mark.nvcc
def test_it_names_what_an_older_nccl_cannot_build(bisect, monkeypatch):
    with planted(write_relay(relay(2))) as line:
        line.add(relay(1, extra="auto newer = ncclPutSignal;"))
    monkeypatch.setenv("NCCL_HOME", str(Path(sys.prefix, "oldest-nccl/nvidia/nccl")))
    found = bisect("--build-only", "--arch", "sm_90")
    assert (found["kind"], found["suspects"]) == ("failure", [2])
    assert "ncclPutSignal" in found["trials"][0]["findings"][0]["message"]


def test_on_a_slow_link_a_gain_is_counted_from_the_first_that_is_timed(bisect, cuco):
    workload = load_workload(str(write_relay(relay(2))))
    gin = lower(workload.seed, workload.spec.schedule, Directive.of(backend="gin"))
    with planted("relay", Placing("emulator", None, 2, profile="shared-gpu-pcie")) as line:
        line.add(relay(1))
        line.add(gin)
    found = bisect("--max-ms", 100)
    untimed = [(each["id"], each["verdict"]) for each in found["trials"] if not each["ms"]]
    assert (found["kind"], untimed) == (None, [(1, "pass"), (2, "pass")])
    git("checkout", "-qf", "cuco/s/best~1")
    cuco(*CHECK, "--profile", "shared-gpu-pcie", "--max-ms", 100, code=125)


def test_an_interrupted_bisection_leaves_no_worktree(commits):
    with subprocess.Popen([CUCO, "bisect"], stderr=subprocess.PIPE, text=True) as process:
        assert "checking" in process.stderr.readline()
        folder = Path(git("worktree", "list").splitlines()[1].split()[0])
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 1
    assert len(git("worktree", "list").splitlines()) == 1
    assert not folder.parent.exists()


def _trial(value):
    if value in ("fail", "unsupported"):
        return Trial(value, (Finding("some", "reason"),))
    if isinstance(value, dict):
        return Trial("pass", **value)
    return Trial("pass", timing=value and Timing(value, value - 0.1, value + 0.1))


@pytest.mark.parametrize(
    ("verdicts", "max_ms", "kind", "suspects"),
    [
        ([9, 9, 8, 8, 3, 3, 2], None, "gain", [5]),
        ([9, 9, 8, 8, 3, 3, 2], 2.5, "gain", [7]),
        ([9, 9, 8, 8, 3, 3, 2], 10, None, []),
        ([2, 2, 2, 5, 5, 5, 5], 3, "slowdown", [4]),
        ([2, 1, 1, 1, 1, 1, 1.9], None, None, []),
        ([None, None, 9, 4, 4, 4, 4], None, "gain", [4]),
        ([9, 9, "fail", "unsupported", 2, 2, 2], None, "gain", [3, 4, 5]),
        ([9, *["unsupported"] * 5, "fail"], None, "failure", [2, 3, 4, 5, 6, 7]),
        (["fail", *["unsupported"] * 6], None, "failure", [1]),
        (["fail"] * 7, None, "failure", [1]),
        ([9, 9, 9, {"score": 1}, 9, 2, 2], 5, "gain", [6]),
        ([{"score": each} for each in (-4, -4, 0, 0, 1, 1, 1)], None, "gain", [3]),
    ],
)
def test_what_it_looks_for_follows_from_the_ends(commits, repo, verdicts, max_ms, kind, suspects):
    with open_store() as store, temporary_worktree(repo, commits[1]) as tree:

        def judge(candidate):
            assert (tree.folder / "relay/seed.cu").read_text() == store.source(candidate.id)
            return _trial(verdicts[candidate.id - 1])

        answer = Bisection(lineage(store, store.champion()), tree, judge).run(max_ms)
    assert (answer.kind, [each.id for each in answer.suspects]) == (kind, suspects)
