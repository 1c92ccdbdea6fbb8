"""The real harness and loopback plugin record a step, on a CUDA runtime that does nothing."""

import subprocess
from contextlib import closing
from dataclasses import replace

import pytest

from engine.evaluate.build import Builder
from engine.evaluate.harness import Harness
from engine.evaluate.worker import Case, Worker
from engine.machine.toolchain import find_toolchain
from engine.resources import NATIVE
from engine.workload.load import load_workload
from tests.conftest import ROOT

pytestmark = pytest.mark.nvcc

HERE = ROOT / "tests/data/recorded"


@pytest.fixture
def worker(build_cache, tmp_path):
    workload, toolchain = load_workload(str(HERE)), find_toolchain()
    abi = {"abi.h": (NATIVE / "loopback/abi.h").read_bytes()}
    with closing(Builder(toolchain, "sm_90", build_cache)) as builder:
        program = builder.candidate(replace(workload, files=workload.files | abi), workload.seed)
        harness, plugin, program = (
            each.result() for each in (builder.harness(), builder.plugin(), program)
        )
    no_card = tmp_path / "no_card.so"
    flags = "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"
    subprocess.run(["g++", *flags, HERE / "no_card.cpp", "-o", no_card], check=True)
    env = toolchain.environment() | {"LD_PRELOAD": str(no_card), "NCCL_RMA_PLUGIN": str(plugin)}
    env["CUCO_LOOPBACK_LINK"] = "pcie"
    process = Harness([harness], ["shared", "2"], env, tmp_path, is_walled=False)
    with closing(Worker(process, 120)) as worker:
        worker.await_ready(120)
        worker.load(program)
        yield worker


def test_each_call_of_a_recorded_step_is_noted_once(worker):
    case = Case({"rows": 1}, 2)
    worker.record(case, 1)
    worker.run(case, [2])
    worker.run(case, [3], delay_microseconds=10)
    recording = worker.record(case, 4)
    worker.release(case)
    for report in recording.ranks:
        assert [(each.kind, each.name, each.stream, each.bytes) for each in report.spans] == [
            ("kernel", "by_handle()", 0, 0),
            ("kernel", "void by_function<int>(int*)", 1, 0),
            ("fill", "fill", 0, 64),
            ("sync", "cudaStreamSynchronize", 0, 0),
            ("nccl", "NCCL group", 1, 40),
            ("nccl", "ncclAllReduce", 0, 16),
            ("gemm", "gemm", 0, 0),
            # With real NCCL, its own thread makes the plugin's copies.
            ("copy", "copy", 2, 512),
            ("copy", "copy", 3, 512),
        ]
        assert report.spans[6].gemm == (64, 32, 16, 1)
        assert all(0 <= each.host[0] <= each.host[1] <= recording.ms for each in report.spans)
    launch, _, fill, sync, *_ = recording.ranks[0].spans
    assert launch.device[0] <= 0  # the origin is taken just before the start
    assert fill.device == pytest.approx([launch.device[0] + 1, launch.device[0] + 2], abs=1e-4)
    assert sync.device is None
    transfers = sorted((each.route, each.bytes) for each in recording.link.spans)
    assert transfers == [((0, 1), 512), ((1, 0), 512)]
    assert all(each.device[1] - each.device[0] > 1.99 for each in recording.link.spans)
