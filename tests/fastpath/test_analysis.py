"""What the fast path sees in a source, and the blocks that it marks. Nothing is compiled."""

import json
import random
import re
from contextlib import suppress

import pytest

from engine.fastpath.analyse import analyse
from engine.fastpath.convert.rewrite import NoRuleError, convert
from engine.fastpath.mark import mark
from engine.space.directive import Backend
from engine.workload.blocks import find_blocks
from tests.conftest import ROOT
from tests.data.programs import (
    HERE,
    REFUSED,
    STANDALONE,
    WORKLOADS,
    line_with,
    small_program,
    source_of,
)

EVERY = [*WORKLOADS, *STANDALONE, REFUSED]


def names(uses):
    return [each.name for each in uses]


def graph(source):
    return [
        (names(each.producers), each.name, list(each.buffers), names(each.consumers))
        for each in analyse(source).collectives
    ]


def unmarked(source):
    return re.sub(r"[ \t]*// EVOLVE-BLOCK-.*\n", "", source)


def open_and_frozen(source):
    marked = frozen = mark(source)
    blocks = find_blocks(marked)
    for block in reversed(blocks):
        frozen = frozen[: block.start] + frozen[block.end :]
    return "".join(marked[block.start : block.end] for block in blocks), frozen


def test_collectives_are_seen_through_macros_and_never_in_comments_or_strings():
    source = source_of("plain_c.cu")
    warm_up, timed = analyse(source).collectives
    assert warm_up.line == line_with(source, "NCCLCHECK(ncclAllReduce(d_local")
    assert timed.line == line_with(source, "ncclAllReduce((const void*)")
    assert (timed.count, timed.datatype, timed.op, timed.stream) == (
        "N",
        "ncclFloat",
        "ncclSum",
        "stream",
    )
    assert graph(source) == [
        (["scale"], "ncclAllReduce", ["d_local", "d_sum"], []),
        (["scale"], "ncclAllReduce", ["d_local", "d_sum"], ["accumulate"]),
    ]


def test_buffers_are_followed_through_helpers_and_structs():
    source = source_of("uneven_messages.cu")
    assert graph(source) == [
        (["pack"], "ncclSend", ["job.outgoing"], []),
        ([], "ncclRecv", ["job.incoming"], ["fold"]),
    ]
    (group,) = analyse(source).groups
    assert (group.pattern, names(group.members)) == ("all-to-all", ["ncclSend", "ncclRecv"])


def test_buffers_are_followed_through_classes_and_cublas():
    scatter, gather = analyse(source_of("sharded_layer.cu")).collectives
    assert (names(scatter.producers), names(scatter.consumers)) == (["cublasSgemm"], ["add_bias"])
    assert (names(gather.producers), names(gather.consumers)) == (["add_bias"], ["cudaMemcpy"])


def test_a_helper_is_listed_for_each_set_of_buffers(moe):
    assert graph(moe.seed) == [
        (["sort_kernel"], "ncclAllGather", ["counts"], ["cudaMemcpyAsync"]),
        (["quantise_kernel"], "ncclSend", ["outgoing"], []),
        ([], "ncclRecv", ["incoming"], ["dequantise_kernel"]),
        (["project_down", "cudaMemcpyAsync"], "ncclSend", ["results"], []),
        ([], "ncclRecv", ["returned"], ["unsort_kernel", "hold_kernel", "sum_kernel"]),
    ]


def test_members_of_a_base_class_are_followed():
    source = small_program(
        top="struct Owner { Owner(int n) { cudaMalloc(&data, n * 4); } float* data; };\n"
        "struct Tensor : Owner { Tensor(int n) : Owner(n) {} };",
        allocate="Tensor t(n); a = t.data;",
    )
    assert graph(source) == [(["produce"], "ncclAllReduce", ["t.data", "b"], ["consume"])]


@pytest.mark.parametrize(
    ("body", "reads", "writes"),
    [
        ("p[0] = 1;", False, True),
        ("p[0] += 1;", True, True),
        ("float x = *(p + 1);", True, False),
        ("float4* q = reinterpret_cast<float4*>(p + 4); q[0].x = 1;", False, True),
        ("atomicAdd(&p[0], 1);", True, True),
        ("set(p + 1);", False, True),
        ("float x = __ldg(p);", True, False),
        ("// p[0] = 1;\n", False, False),
    ],
)
def test_a_kernels_body_says_how_it_uses_a_pointer(body, reads, writes):
    top = f"__device__ void set(float* to) {{ *to = 0; }}\n__global__ void k(float* p) {{ {body} }}"
    launches = analyse(small_program(top, step="k<<<1, 1>>>(a);")).launches
    own = next(each for each in launches if each.name == "k")
    assert (own.reads, own.writes) == (("a",) * reads, ("a",) * writes)


@pytest.mark.parametrize(
    ("top", "step"),
    [
        (
            "#define SUM(x, y) ncclAllReduce(x, y, n, ncclFloat, ncclSum, comm, stream)",
            "SUM(a, b);",
        ),
        ("", "std::thread([&] { ncclAllReduce(a, b, n, ncclFloat, ncclSum, comm, 0); }).join();"),
        ("", "@ $ ;\nncclAllReduce(a, b, n, ncclFloat, ncclSum, comm, stream);"),
    ],
)
def test_a_collective_that_the_rules_cannot_reach_is_still_seen_and_marked(top, step):
    source = small_program(top, step=step)
    assert [each.buffers for each in analyse(source).collectives] == [("a", "b")]
    assert step.split("\n")[-1] in open_and_frozen(source)[0]
    assert "ncclAllReduce" not in open_and_frozen(source)[1]


def test_a_file_without_main_is_analysed():
    source = (
        "__global__ void k(float* x) { x[0] = 1; }\n"
        "void layer(float* x, ncclComm_t comm, cudaStream_t s) {\n"
        "  k<<<1, 1, 0, s>>>(x);\n  ncclAllReduce(x, x, 1, ncclFloat, ncclSum, comm, s);\n}\n"
    )
    assert graph(source) == [(["k"], "ncclAllReduce", ["x"], [])]


def test_chances_for_overlap():
    step = "ncclAllReduce(a, b, n, ncclFloat, ncclSum, comm, stream);\n"
    step += "cudaStreamSynchronize(stream);\nother<<<1, n, 0, stream>>>(c);"
    source = small_program("__global__ void other(float* c) { c[0] = 1; }", step=step)
    chances = {each.kind: each.message for each in analyse(source).overlaps}
    assert chances.keys() == {"independent", "producer", "consumer", "host-wait"}
    assert "other" in chances["independent"]
    assert "consume" not in chances["independent"]
    assert chances["independent"] in analyse(source).describe()
    assert [each.kind for each in analyse(small_program()).overlaps] == ["producer", "consumer"]


@pytest.mark.parametrize("name", EVERY)
def test_marking_adds_only_marker_lines_and_only_once(name):
    source = source_of(name)
    marked = mark(source)
    assert unmarked(marked) == source
    assert mark(marked) == marked
    blocks = [block.name for block in find_blocks(marked)]
    assert len(set(blocks)) == len(blocks)
    assert {"helpers", "kernels"} <= set(blocks)
    assert ("schedule" in blocks) == (name not in STANDALONE)


@pytest.mark.parametrize(
    ("name", "may_change", "stays"),
    [
        (
            "plain_c.cu",
            ["void scale(", "void accumulate(", "&d_sum", "accumulate<<<", "cudaFree(d_sum)"],
            ["init_input", "&d_total", "cudaEvent", "it <= ITERATIONS", "printf", "wrong"],
        ),
        (
            "uneven_messages.cu",
            ["void pack(", "int due", "size_t sent", "cudaMalloc"],
            ["long long token(", "expected_digest", "MPI_Wtime", "cudaMemsetAsync"],
        ),
        ("sharded_layer.cu", ["cublasSgemm", "layer.forward"], ["load(", "chrono", "kSteps"]),
        (
            "pipeline.cu",
            ["std::swap", "void stage("],
            ["milliseconds_of", "cudaMemset", "kBatches"],
        ),
        ("halo", ["class Schedule", "void sweep(", "const int above"], ["context.input"]),
        ("gradient_buckets", ["float slope("], ["context.scratch", "CUCO_WORKLOAD"]),
    ],
)
def test_the_step_is_open_and_the_rest_is_frozen(name, may_change, stays):
    inside, outside = open_and_frozen(source_of(name))
    assert [each for each in may_change if each not in inside] == []
    assert [each for each in stays if each in inside or each not in outside] == []


def test_without_collectives_kernels_and_launches_are_marked():
    inside, outside = open_and_frozen(small_program(step=""))
    assert all(each in inside for each in ("void produce(", "produce<<<", "consume<<<"))
    assert all(each in outside for each in ("cudaMalloc(&a", "turn < 2"))
    assert mark("int main() {}\n") == "int main() {}\n"


def test_no_marker_lands_in_a_comment_a_string_or_a_macro():
    step = 'ncclAllReduce(a, b, n, ncclFloat, ncclSum, comm, stream); /* one\n two */ f(R"(x\ny)");'
    allocate = "int m = \\\n0; cudaMalloc(&a, n * 4); /* three\nfour */"
    marked = mark(small_program(allocate=allocate, step=step))
    assert step in marked
    assert allocate in marked


def test_damaged_sources_are_never_rejected():
    rng = random.Random(0)
    sources = [each.read_text() for each in sorted((ROOT / "tests/data/conformance").glob("*.cu"))]
    for source in [source_of(name) for name in EVERY * 6]:
        at = rng.randrange(len(source))
        sources.append(source[:at] + rng.choice('(){};<"#') + source[at + rng.randrange(40) :])
    for source in sources:
        json.dumps(analyse(source).as_json())
        assert unmarked(mark(source)).rstrip() == source.rstrip()
        with suppress(NoRuleError):
            convert(source, Backend.GIN)


def test_analyze_draws_the_graph(cuco):
    printed = cuco("analyze", HERE / "scatter_sum").stdout
    assert re.search(
        r"○ polynomial.*\n.*partial\n.*● ncclReduceScatter.*\n.*summed\n.*○ leaky", printed
    )
    assert "Chances for overlap" in printed
    assert "The rules can convert it" in printed
    assert "another size on each rank" in cuco("analyze", HERE / REFUSED / "seed.cu").stdout


def test_analyze_as_json(cuco):
    result = json.loads(cuco("analyze", "moe", "--json").stdout)
    first = result["collectives"][0]
    assert (first["name"], first["buffers"]) == ("ncclAllGather", ["counts"])
    assert first["producers"] == [{"name": "sort_kernel", "line": result["launches"][1]["line"]}]
    assert result["rules"] == {"convertible": True, "reason": None, "line": None}


def test_analyze_explains_bad_input(cuco, tmp_path):
    (old := tmp_path / "old.cu").write_bytes(b"// A comment\rint main() {}\r")
    assert "CR alone" in cuco("analyze", old, code=2).output
    (tmp_path / "binary.cu").write_bytes(b"\x7fELF\0")
    (tmp_path / "open.cu").write_text("// EVOLVE-BLOCK-START\n")
    assert "missing.cu" in cuco("analyze", tmp_path / "missing.cu", code=2).stderr
    assert "is not text" in cuco("analyze", tmp_path / "binary.cu", code=2).stderr
    assert "open.cu:1" in cuco("analyze", tmp_path / "open.cu", code=2).stderr
    assert "Did you mean 'moe'" in cuco("analyze", "mo", code=2).stderr
