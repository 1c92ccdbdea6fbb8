"""The real harness as one process per rank under real mpirun, on a CUDA runtime with no card."""

import subprocess
from contextlib import closing, contextmanager

import pytest

from engine.evaluate.build import Builder
from engine.evaluate.worker import Case, Worker
from engine.machine.toolchain import find_toolchain
from engine.workload.load import load_workload
from tests.conftest import ROOT
from tests.support.launching import needs_mpirun
from tests.support.stand_in_relay import open_hosts

pytestmark = [pytest.mark.nvcc, needs_mpirun]

HERE = ROOT / "tests/data/spread"


@pytest.fixture(scope="module")
def start(build_cache, tmp_path_factory):
    folder, toolchain = tmp_path_factory.mktemp("no-card"), find_toolchain()
    workload = load_workload(str(HERE))
    with closing(Builder(toolchain, "sm_90", build_cache)) as builder:
        builds = builder.harness(), builder.candidate(workload, workload.seed)
        harness, program = (each.result() for each in builds)
    sources = HERE / "one_host.cpp", HERE.with_name("recorded") / "no_card.cpp"
    for source in sources:
        subprocess.run(["g++", "-shared", "-fPIC", source, "-o", folder / source.stem], check=True)
    env = {
        "LD_LIBRARY_PATH": f"{toolchain.environment()['LD_LIBRARY_PATH']}:{folder}",
        "LD_PRELOAD": ":".join(str(folder / source.stem) for source in sources),
    }

    @contextmanager
    def start(names, worlds):
        with (
            open_hosts(folder, names) as hosts,
            closing(Worker(hosts.start(harness, worlds, env, 1), 120)) as worker,
        ):
            worker.await_ready(120)
            worker.load(program)
            yield worker

    return start


def seen(outputs):
    """By rank: its number, the count, its device, reductions so far, when it was ready, and when
    its step began."""
    return [rank["y"].data.tolist() for rank in outputs]


def test_every_order_on_three_rank_counts(start):
    with start("a a", [1, 2, 3]) as worker:
        for ranks in (2, 3, 1, 2):
            case = Case({"rows": 1}, ranks, depth=2)
            calm = worker.run(case, [1])
            rows = seen(calm.outputs[0])
            assert [row[:4] for row in rows] == [[n, ranks, n, 0] for n in range(ranks)]
            assert min(row[5] for row in rows) >= max(row[4] for row in rows)  # a common start
            assert len(calm.rank_ms) == ranks
            assert all(0 < ms <= calm.outside_ms - 200 for ms in calm.rank_ms)
            first, second = map(seen, worker.run(case, [2, 3], 100).outputs)
            assert rows[-1][5] < first[-1][5] < second[-1][5]
            assert len(worker.record(case, 4).ranks) == ranks
            assert worker.inputs(case, 5) == [{}] * ranks
            worker.release(case)


def test_only_a_world_that_spans_hosts_meets_through_nccl(start):
    with start("a a b b", [2, 3, 4]) as worker:
        for ranks in (4, 3, 2):
            rows = seen(worker.run(Case({"rows": 1}, ranks), [1]).outputs[0])
            assert [row[:3] for row in rows] == [[n, ranks, n % 2] for n in range(ranks)]
            # After start-up, after set-up, and before the step.
            assert {row[3] for row in rows} == {3 if ranks > 2 else 0}
