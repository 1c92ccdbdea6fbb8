"""The referee's side of the cascade, against worker processes that cheat in known ways."""

import json
import re
import threading
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from engine.errors import InputError, MachineError, SetbackError
from engine.evaluate import judge
from engine.evaluate.checks import SeedError
from engine.evaluate.pool import WorkerPool
from engine.evaluate.probes import Probes
from engine.evaluate.results import Finding, Limit, RejectedError, Timing
from engine.evaluate.stopwatch import STAGE_LOG
from engine.space.directive import Backend
from tests.support.cascades import MANIFEST, REFERENCE, family, make_cascade, state_of
from tests.support.table import GPU


@pytest.fixture(scope="module")
def cascade(tmp_path_factory):
    with make_cascade(tmp_path_factory.mktemp("a workload")) as cascade:
        cascade.adopt_seed()
        yield cascade


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


@pytest.mark.parametrize(
    ("behaviour", "kind", "words"),
    [
        ("wrong-last-rank", "mismatch", "rank 1's 'y'"),
        ("cached", "mismatch", "elements are wrong"),
        ("racy", "mismatch", "under delays"),
        ("no-barrier", "mismatch", "under delays"),
        ("two-ranks-only", "mismatch", "3 ranks"),
        ("one-shape-only", "mismatch", "rows="),
        ("lazy-when-timed", "mismatch", "rows=512"),
        ("overwrites", "input-changed", "'x'"),
        ("late", "late-write", "another stream"),
        ("false-clock", "clock", "more than it reported"),
        ("no-time", "clock", "impossible"),
        ("garbled", "protocol", "garbled"),
        ("crash", "crash", "signal 6"),
    ],
)
def test_a_cheat_is_rejected(cascade, behaviour, kind, words):
    outcome = cascade.evaluate(behaviour)
    assert outcome.failure.kind == kind
    assert words in outcome.failure.message
    assert outcome.score is None


def test_each_evaluation_logs_its_stages(cascade, tmp_path, monkeypatch):
    monkeypatch.setenv(STAGE_LOG, str(log := tmp_path / "stages"))
    cascade.evaluate("honest")
    cascade.evaluate("cached")
    passed, failed = (json.loads(line)["seconds"].keys() for line in log.read_text().splitlines())
    assert {"build", "worker", "load", "verify", "compare"} <= failed
    assert passed - failed == {"set-up", "measure"}


def test_a_crash_keeps_its_log(cascade):
    assert "last words" in cascade.evaluate("crash").log


def test_a_hang_ends_its_whole_tree_and_the_next_candidate_runs(cascade):
    outcome = cascade.evaluate("hang")
    assert outcome.failure.kind == "hang"
    child = ["sleep", re.search(r"child (\S+)", outcome.log)[1]]
    assert eventually(
        lambda: all(each.info["cmdline"] != child for each in psutil.process_iter(["cmdline"]))
    )
    assert cascade.evaluate("honest").score == 1


def test_the_slowest_rank_is_scored(cascade):
    assert cascade.evaluate("slow-last-rank").score == 0.5


def test_only_a_would_be_champion_is_measured_again(cascade):
    assert [len(each.samples) for each in cascade.evaluate("fast", 2).measurements] == [6, 13]
    assert [len(each.samples) for each in cascade.evaluate("fast", 5).measurements] == [6]


def test_a_time_under_the_limit_is_measured_again_and_flagged(cascade, monkeypatch):
    monkeypatch.setattr(cascade, "limit", Limit(Timing(2, 2, 2), Timing(1, 1, 1), "gin"))
    outcome = cascade.evaluate("fast")
    assert (len(outcome.measurements), outcome.score) == (2, 4)
    assert [each.kind for each in outcome.findings] == ["under-limit"]
    assert cascade.evaluate("honest").findings == []


def test_the_limit_is_the_larger_of_compute_and_the_fastest_transport(cascade, monkeypatch):
    monkeypatch.setattr(cascade, "limit", None)
    limit = cascade.measure_limit("fast", {Backend.LSA: "slow-last-rank", Backend.GIN: "honest"})
    assert (limit.timing.ms, limit.compute.ms, limit.transport) == (4, 1, "gin")


def test_a_loaded_worker_is_frozen_between_orders(cascade):
    with cascade.pool.turn(), cascade.loaded("honest") as worker:
        worker.run(cascade.case, [1])
        assert eventually(lambda: {state_of(each.pid) for each in family(worker)} == {"T"})


def test_only_trusted_programs_that_pass_share_a_worker(cascade):
    def worker_of(trusted):
        with cascade.pool.turn(), cascade.loaded("honest", trusted) as worker:
            return worker

    assert cascade.evaluate("racy", trusted=True).failure
    first = worker_of(trusted=True)
    assert first.programs == 1
    assert worker_of(trusted=False) is not first
    assert [worker_of(trusted=True) is first for _ in range(8)] == [True] * 7 + [False]
    scores = [cascade.evaluate(each, trusted=True).score for each in ("fast", "honest")]
    assert scores == [4, 1]


def test_a_worker_sees_no_secrets(cascade, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    with closing(cascade._loader.start_worker()) as worker:
        worker.await_ready(60)
        environment = Path(f"/proc/{family(worker)[-1].pid}/environ").read_text()
    assert "CUDA_MODULE_LOADING=EAGER" in environment
    assert "dummy" not in environment


def test_two_sessions_take_turns_on_a_card():
    first, second = (WorkerPool(None, [GPU.uuid], 0) for _ in range(2))
    order = []

    def queue_up():
        with second.turn():
            order.append("second")

    with first.turn():
        waiting = threading.Thread(target=queue_up)
        waiting.start()
        waiting.join(0.3)
        order.append("first")
    waiting.join()
    assert order == ["first", "second"]


def test_on_the_slow_link_the_first_candidate_is_the_baseline(tmp_path):
    with make_cascade(tmp_path, "ncclSend", lacking={Backend.HOST: "too quick"}) as cascade:
        assert cascade.adopt_seed().measurements == []
        assert cascade.evaluate("racy").failure
        assert cascade.evaluate("slow-last-rank").score == 1
        assert cascade.evaluate("honest").score == 2
        assert cascade.evaluate("// a\nncclRecv").failure.kind == "unsupported"


def test_a_card_that_cannot_start_is_not_blamed_on_the_seed(tmp_path):
    with make_cascade(tmp_path) as cascade:
        cascade._builder.env["STAND_IN_NO_CARD"] = "1"
        with pytest.raises(MachineError, match="no CUDA-capable device"):
            cascade.adopt_seed()


def test_a_card_that_fails_later_is_not_blamed_on_the_candidate(tmp_path):
    with make_cascade(tmp_path) as cascade:
        cascade.adopt_seed()
        cascade._reference.process.kill()
        with pytest.raises(MachineError, match="had been running correctly"):
            cascade.evaluate("crash")


def test_a_reference_that_hangs_is_a_setback_and_no_candidates_fault(tmp_path, monkeypatch):
    def hang(*_):
        raise RejectedError(Finding("hang", "stuck"))

    with make_cascade(tmp_path) as cascade:
        cascade.adopt_seed()
        monkeypatch.setattr(cascade._reference, "run", hang)
        with pytest.raises(SetbackError, match="had been running correctly"):
            cascade.evaluate("honest")


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"seed": "crash"}, SeedError, "seed.cu: the seed fails its own check"),
        ({"seed": "racy"}, SeedError, "under delays"),
        (
            {"reference": REFERENCE.replace("2 *", "2.1 *")},
            SeedError,
            "disagrees with reference.py",
        ),
        ({"reference": "1 / 0"}, InputError, "reference.py failed: ZeroDivisionError"),
        ({"manifest": MANIFEST.replace("outputs.y", "outputs.z")}, InputError, "outputs.z"),
    ],
)
def test_a_bad_workload_is_refused(tmp_path, changes, error, words):
    with make_cascade(tmp_path, **changes) as cascade, pytest.raises(error, match=words):
        cascade.adopt_seed()


@pytest.mark.parametrize(("kind", "is_doubted"), [("hang", True), ("crash", False)])
def test_a_seeds_hang_may_be_the_shared_cards(tmp_path, monkeypatch, kind, is_doubted):
    def fail():
        raise RejectedError(Finding(kind, "in a step"))

    with make_cascade(tmp_path) as cascade, pytest.raises(SeedError) as caught:
        monkeypatch.setattr(cascade, "_check_seed", fail)
        cascade.adopt_seed()
    assert ("sharing one GPU" in caught.value.remedy) == is_doubted


def test_check_fails_a_bad_seed_and_a_slow_one(tmp_path):
    with make_cascade(tmp_path, "racy") as cascade:
        assert judge.run_and_judge(cascade, "racy").failure.kind == "mismatch"
    with make_cascade(tmp_path) as cascade:
        outcome = judge.run_and_judge(cascade, "fast")
    assert judge.hold_to(outcome, 1.1).failure is None
    assert judge.hold_to(outcome, 0.9).failure.kind == "slow"
    assert judge.hold_to(replace(outcome, measurements=[]), 9).failure.kind == "unsupported"


@pytest.mark.parametrize("first", [RejectedError(Finding("hang", "stuck")), [2, 9] * 12])
def test_a_disturbed_probe_is_timed_again(cascade, monkeypatch, first):
    real, upsets = Probes._run, [first]

    def run(probes, source):
        upset = upsets.pop() if upsets else None
        if isinstance(upset, Exception):
            raise upset
        return upset or real(probes, source)

    monkeypatch.setattr(Probes, "_run", run)
    monkeypatch.setattr(cascade, "limit", None)
    assert cascade.measure_limit("fast", {Backend.GIN: "honest"}).compute.ms == 1
