"""Real nvcc against real NCCL, the oldest that is supported and the newest. No GPU is needed."""

import ctypes
import json
import re
import subprocess
import sys
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.faults import FAULTS
from engine.errors import MachineError
from engine.evaluate.build import Builder, first_error
from engine.machine import toolchain
from engine.propose.coverage import gap
from engine.propose.lowering import limit_probes, lower
from engine.space.directive import Backend, Directive
from engine.space.pins import parse_pins
from tests.data.sketches import NAMES, write_sketch

pytestmark = pytest.mark.nvcc

ENTRY = 'extern "C" void cuco_create() {}\n'
INCLUDE = re.compile(r"^#include .*\n", re.MULTILINE)

# Between them they take every branch of the templates.
SPREAD = [
    Directive.of(**parse_pins([text]))
    for text in (
        "backend=host,placement=tile-pipelined,chunks=3",
        "backend=copy-engine,placement=stream-split",
        "backend=lsa",
        "backend=lsa,placement=tile-pipelined,completion=signal",
        "backend=gin,placement=stream-split",
        "backend=gin,placement=tile-pipelined,completion=signal,issuer=warp",
        "backend=gin,completion=signal-shadow,issuer=thread",
        "backend=lsa,scope=local,issuer=warp-span,ordering=relaxed",
        "backend=hybrid,scope=rail,issuer=tile",
        "backend=hybrid,scope=hierarchical,completion=counter,contexts=N,issuer=warp-span,"
        "placement=tile-pipelined,granularity=per-tile",
    )
]
FUSED = [
    Directive.of(backend=b, placement="tile-fused", completion="signal") for b in ("lsa", "gin")
]


@pytest.fixture
def builder(build_cache):
    with closing(Builder(toolchain.find_toolchain(), "sm_90", build_cache)) as builder:
        yield builder


@pytest.fixture
def oldest_nccl(monkeypatch):
    home = Path(sys.prefix, "oldest-nccl/nvidia/nccl")
    assert home.is_dir(), "`make test` installs it"
    monkeypatch.setenv("NCCL_HOME", str(home))


def as_one_file(sources):
    """Each in a namespace and with an entry of its own. If they agree up to the schedule, that
    part stands once."""
    heads = {each.partition("// EVOLVE-BLOCK-START schedule")[0] for each in sources}
    head = heads.pop() if len(heads) == 1 else ""
    parts = [
        f"#define cuco_create entry_{number}_\nnamespace n{number} {{\n"
        f"{INCLUDE.sub('', source.removeprefix(head))}}}\n#undef cuco_create\n"
        for number, source in enumerate(sources)
    ]
    return "".join([head, *INCLUDE.findall(sources[0].removeprefix(head)), *parts, ENTRY])


def assert_all_link(builder, workload, sources):
    """Most of nvcc's time goes to the headers, so sources that name the same ones share a build."""
    alike = defaultdict(list)
    for source in sources:
        alike[tuple(INCLUDE.findall(source))].append(source)
    builds = [
        (len(each), builder.candidate(workload, as_one_file(each))) for each in alike.values()
    ]
    for count, build in builds:
        assert len(set(re.findall(rb"entry_\d+_\0", build.result().read_bytes()))) == count


def test_against_the_newest_nccl(builder, moe):
    assert builder.toolchain.nccl.version >= (2, 32)
    harness, plugin = builder.harness(), builder.plugin()
    compute, exchanges = limit_probes(moe.seed, moe.spec.schedule, {})
    lowered = [lower(moe.seed, moe.spec.schedule, each) for each in SPREAD]
    assert_all_link(builder, moe, [moe.seed, *lowered, compute, exchanges[Backend.GIN]])
    exported = subprocess.check_output(["nm", "-D", "--defined-only", harness.result()], text=True)
    assert {"__cudaLaunchKernel", "cudaLaunchKernelExC", "cudaMemcpyAsync"} <= set(exported.split())
    noted = {"cudaMemsetAsync", "cudaStreamSynchronize", "ncclGroupEnd", "cublasLtMatmul"}
    assert noted <= set(exported.split())
    ctypes.CDLL(builder.toolchain.cudart.binary)
    ctypes.CDLL(builder.toolchain.nccl.binary)
    assert (
        ctypes.c_char_p.in_dll(ctypes.CDLL(plugin.result()), "ncclRmaPlugin_v14").value
        == b"cuco-loopback"
    )


def test_against_the_oldest_nccl(oldest_nccl, builder, moe):
    assert builder.toolchain.nccl.version == toolchain.OLDEST_NCCL
    harness = builder.harness()
    lowered = [lower(moe.seed, moe.spec.schedule, d) for d in SPREAD if d.backend != "copy-engine"]
    assert_all_link(builder, moe, [moe.seed, *lowered])
    assert harness.result().is_file()


def test_the_sketches_lower_and_build(builder, tmp_path):
    sources = []
    for name in NAMES:
        sketch = write_sketch(name, tmp_path)
        schedule = sketch.spec.schedule
        for directive in [each for each in FUSED if not gap(each, schedule)] or SPREAD[:1]:
            sources.append(lower(sketch.seed, schedule, directive))
    assert len(set(sources)) == 6
    assert_all_link(builder, sketch, sources)


def test_every_fault_still_applies_to_the_lowering(moe):
    assert len({fault.source(moe) for fault in FAULTS.values()}) == len(FAULTS)


def test_nvidias_wheels_alone_are_enough(monkeypatch, moe, build_cache):
    monkeypatch.setenv(
        "CUDA_HOME", str(next(Path(sys.prefix).glob("lib/*/site-packages/nvidia/cu13")))
    )
    with closing(Builder(toolchain.find_toolchain(), "sm_80", build_cache)) as builder:
        assert builder.toolchain.cudart.binary.is_relative_to(Path(sys.prefix).resolve())
        assert_all_link(builder, moe, [lower(moe.seed, moe.spec.schedule, SPREAD[2])])


def test_builds_are_cached_by_content(builder, moe, build_cache):
    first = builder.candidate(moe, moe.seed).result()
    written = first.stat().st_mtime_ns
    with closing(Builder(builder.toolchain, "sm_90", build_cache)) as again:
        assert again.candidate(moe, moe.seed).result().stat().st_mtime_ns == written
        edited = replace(moe, files=moe.files | {"own.h": b"\n"})
        assert again.candidate(edited, moe.seed).result() != first


def test_a_broken_toolchain_is_not_blamed_on_the_source(builder, moe, tmp_path):
    (tmp_path / "libnccl.so.2").write_bytes(b"\x7fELF, cut short")
    nccl = replace(builder.toolchain.nccl, binary=tmp_path / "libnccl.so.2")
    with closing(Builder(replace(builder.toolchain, nccl=nccl), "sm_90", tmp_path)) as broken:
        build = broken.candidate(moe, ENTRY)
        with pytest.raises(MachineError, match="cannot build for sm_90"):
            build.result()


def test_check_build_only(repo, cuco, moe, build_cache, monkeypatch):
    monkeypatch.setattr("engine.session.project.Project.cache", lambda self: build_cache)
    flags = ("--build-only", "--arch", "sm_90")
    assert "pass (built, not run)" in cuco("check", "moe", *flags).stdout

    def first_finding(old, new):
        Path("mine.cu").write_text(moe.seed.replace(old, new))
        result = json.loads(cuco("check", "moe", "mine.cu", *flags, "--json", code=1).stdout)
        assert result["verdict"] == "fail"
        assert result["findings"][0]["line"] == moe.seed.partition(old)[0].count("\n") + 1
        return result["findings"][0]

    assert first_finding("kScaleBlock = 128", "kScaleBlock = 64")["kind"] == "frozen"
    assert "oops" in first_finding("kSortThreads = 256", "kSortThreads = oops")["message"]
    assert "sm_90" in cuco("check", "moe", "--build-only", "--arch", "sm_9", code=2).stderr


@pytest.mark.parametrize(
    ("log", "line", "message"),
    [
        ('./seed.cu(3): warning: x\n./seed.cu(12): error: expected a ";"', 12, 'expected a ";"'),
        ("./seed.cu:2:10: fatal error: a.h: No such file", 2, "a.h: No such file"),
        ("other.h(4): error: bad", None, "other.h(4): error: bad"),
        (
            "ld: in f\nx: undefined reference to `g'\ncollect2: error",
            None,
            "x: undefined reference to `g'",
        ),
    ],
)
def test_the_first_error_is_picked_from_the_log(log, line, message):
    finding = first_error(log, "./seed.cu")
    assert (finding.line, finding.message) == (line, message)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("CUCO_WORKLOAD(State, Schedule)", "", "no CUCO_WORKLOAD"),
        ("int from, int)", "int from)", "[schedule] does not fit the source"),
        ("void gemm(", "oops gemm(", 'identifier "oops" is undefined'),
    ],
)
def test_check_finds_a_seed_that_could_not_run(
    tmp_path, cuco, build_cache, monkeypatch, old, new, words
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("engine.evaluate.build.default_cache", lambda: build_cache)
    sketch = write_sketch("gemm_allgather", tmp_path)
    sketch.seed_path.write_text(sketch.seed.replace(old, new))
    assert words in cuco("check", sketch.folder, "--build-only", "--arch", "sm_90", code=1).stdout
