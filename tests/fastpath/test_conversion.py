"""Conversion by rule: what it writes passes the emulator and nvcc, and when unsure it refuses."""

import codecs
import json
import re
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from engine.emulate.race import Layout
from engine.emulate.run import Limits, Trial
from engine.evaluate.build import Builder
from engine.evaluate.judge import frozen_text_finding
from engine.fastpath.convert.rewrite import Conversion, NoRuleError, convert
from engine.fastpath.mark import mark
from engine.fastpath.verify import verify_program, verify_workload
from engine.machine.toolchain import OLDEST_NCCL, find_toolchain
from engine.space.directive import Backend, Directive
from engine.space.readback import backends_used, stated_directive
from engine.workload.blocks import decode, encode, first_frozen_change
from engine.workload.load import load_workload
from tests.data.programs import (
    HERE,
    REFUSED,
    STANDALONE,
    WORKLOADS,
    line_with,
    small_program,
    source_of,
)

BACKENDS = [Backend.GIN, Backend.LSA]
LIMITS = Limits(60)
SUM = "ncclAllReduce({}, ncclFloat, ncclSum, comm, stream);".format
GATHER = "ncclAllGather(a, {}, 1, ncclFloat, comm, stream);".format
SEND = "ncclSend(a, n, ncclFloat, 0, comm, stream);"


def stages(source):
    conversions = [convert(source, backend) for backend in BACKENDS]
    return [stage for each in conversions for stage in (each.set_up, each.source)]


def failures(path, sources, ranks=3, per_node=None):
    outcomes = verify_program(path, sources, [], Trial(ranks, per_node or ranks), LIMITS)
    return [each.failure for each in outcomes]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", WORKLOADS + STANDALONE)
def test_only_blocks_change_and_the_directive_is_the_cautious_one(name, backend):
    source = source_of(name)
    conversion = convert(source, backend)
    for stage in (conversion.set_up, conversion.source):
        assert first_frozen_change(mark(source), stage, name) is None
        assert "ncclDevCommCreate" in stage
    assert backends_used(conversion.set_up).keys() == {Backend.HOST}
    assert stated_directive(conversion.source) == Directive.of(backend=backend)
    assert convert(mark(source), backend) == conversion


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_workload_passes_the_emulator_on_both_backends(name, emulator):
    workload = load_workload(str(HERE / name))
    outcomes = verify_workload(workload, stages(workload.seed), Layout(2), 1, LIMITS)
    assert [each.failure for each in outcomes] == [None] * 4


@pytest.mark.parametrize("name", STANDALONE)
def test_a_program_passes_the_emulator_on_both_backends(name, emulator):
    assert failures(HERE / name, stages(source_of(name))) == [None] * 4


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("plain_c.cu", "return a + b;", "return a;"),
        ("sharded_layer.cu", "return a + b;", "return b;"),
        ("uneven_messages.cu", "keep(data_of(in), data_of(out), out.bytes, stream);", ""),
        ("pipeline.cu", "scatter(send, bytes, 0, recv, stream);", ""),
    ],
)
def test_each_programs_own_check_notices_a_wrong_conversion(name, old, new, emulator):
    source = convert(source_of(name), Backend.LSA).source
    assert old in source
    (failure,) = failures(HERE / name, [source.replace(old, new)])
    assert failure.kind == "exit"


@pytest.mark.parametrize("name", ["pipeline.cu", "plain_c.cu"])
def test_other_layouts(name, emulator):
    gin, lsa = (convert(source_of(name), backend).source for backend in BACKENDS)
    assert failures(HERE / name, [gin], ranks=8, per_node=2) == [None]
    assert failures(HERE / name, [gin, lsa], ranks=1) == [None, None]


def test_both_neighbours_may_be_one_rank(emulator):
    """The halo exchange, once its slabs are even. Messages then match by their order."""
    halo = load_workload(str(HERE / REFUSED))
    seed = re.sub(r" \+ \(context.rank < .*;", ";", halo.seed)
    even = replace(halo, files=halo.files | {"seed.cu": seed.encode()})
    sources = [convert(seed, backend).source for backend in BACKENDS]
    assert [each.failure for each in verify_workload(even, sources, Layout(2), 1, LIMITS)] == [
        None
    ] * 2


def test_each_reduction_agrees_with_nccls(emulator):
    """The seed's scores are reduced in four more ways, each into a quarter of the output."""
    ring = load_workload(str(HERE / "ring_shift"))
    ways = ["Int, ncclMin", "Uint32, ncclProd", "Uint8, ncclMax", "Int, ncclAvg"]
    calls = "".join(
        f"\nTRY(ncclAllReduce(s.scores, s.best + {i} * (s.tokens / 4), s.tokens / 4, nccl{way},"
        " comm, stream));"
        for i, way in enumerate(ways)
    )
    seed = ring.seed.replace("ncclMax, comm, stream));", f"ncclMax, comm, stream));{calls}")
    varied = replace(ring, files=ring.files | {"seed.cu": seed.encode()})
    source = convert(seed, Backend.GIN).source
    assert all(f"struct {each}" in source for each in ("Minimum", "Product", "Average"))
    assert [each.failure for each in verify_workload(varied, [source], Layout(2), 1, LIMITS)] == [
        None
    ]


def test_only_the_helpers_that_are_used_are_written():
    source = convert(source_of("gather_rows"), Backend.GIN).source
    assert "all_gather" in source
    assert not re.search("reduce|mailbox|inbox|symmetric_malloc|broadcast", source)


@pytest.mark.nvcc
@pytest.mark.parametrize("is_oldest", [False, True])
def test_nvcc_builds_them(is_oldest, moe, build_cache, monkeypatch):
    """As one file, each in a namespace, because most of nvcc's time goes to the headers."""
    if is_oldest:
        monkeypatch.setenv("NCCL_HOME", str(Path(sys.prefix, "oldest-nccl/nvidia/nccl")))
    conversions = [convert(source_of(name), each) for name in WORKLOADS for each in BACKENDS]
    sources = [each.source for each in conversions] + [each.set_up for each in conversions[4:6]]
    includes = dict.fromkeys(re.findall(r"#include .*\n", "".join(sources)))
    bodies = [re.sub(r"#include .*|CUCO_WORKLOAD.*", "", each) for each in sources]
    whole = "".join([*includes, *(f"namespace n{i} {{\n{e}}}\n" for i, e in enumerate(bodies))])
    with closing(Builder(find_toolchain(), "sm_90", build_cache)) as builder:
        assert (builder.toolchain.nccl.version == OLDEST_NCCL) == is_oldest
        built = builder.candidate(moe, whole + 'extern "C" void cuco_create() {}\n').result()
    assert all(each in built.read_bytes() for each in (b"put_messages", b"reduce_parts"))


def test_line_endings_tabs_and_foreign_bytes_are_kept():
    text = re.sub(r"(?m)^(  )+", lambda m: "\t" * (len(m[0]) // 2), source_of("uneven_messages.cu"))
    data = codecs.BOM_UTF8 + "// é\n".encode() + b"// caf\xe9\n" + text.encode().rstrip()
    source = decode(data.replace(b"\n", b"\r\n"))
    converted = convert(source, Backend.LSA).source
    assert first_frozen_change(mark(source), converted, "") is None
    assert encode(converted).startswith(codecs.BOM_UTF8 + "// é\r\n".encode() + b"// caf\xe9\r\n")
    assert converted.count("\n") == converted.count("\r\n")
    assert "\r\n\tfabric.connect(job.comm);\r\n" in converted


@pytest.mark.parametrize(
    ("parts", "window"),
    [
        ({"allocate": "{ size_t m = n; cudaMalloc(&a, m * 4); }"}, "a, size_t(n) * 4"),
        ({"top": "#define BYTES (n * 4)", "allocate": "cudaMalloc(&a, BYTES);"}, "a, BYTES"),
        (
            {
                "top": "template<class T> void get(T** p, int n) { cudaMalloc(p, n * sizeof(T)); }",
                "allocate": "get(&a, n + 1);",
            },
            "a, int(n + 1) * sizeof(float)",
        ),
        (
            {
                "top": "struct P { float* data; int n; };",
                "allocate": "auto* p = new P; p->n = n; cudaMalloc(&p->data, p->n); a = p->data;",
            },
            "p->data, p->n",
        ),
        ({"top": "struct { int verbose; } options;"}, "a, n * sizeof(float)"),
        (
            {
                "top": "float* make() { float* p; cudaMalloc(&p, 64); return p; }\n"
                "struct Net { float* x = make();\n"
                f"void run(ncclComm_t comm, cudaStream_t stream) {{ {SUM('x, x, 1')} }} }};",
                "allocate": "Net net;",
                "step": "net.run(comm, stream);",
                "end": "",
            },
            "net.x, 64",
        ),
        ({"allocate": "cudaMalloc(&a, n * sizeof *a);"}, "a, n * sizeof *a"),
        (
            {
                "top": "typedef struct { float* at; } B;\n"
                "B make(int n) { B b; cudaMalloc(&b.at, n); return b; }",
                "allocate": "B made = make(n); a = made.at;",
            },
            "made.at, n",
        ),
        ({"step": "int at[2] = {0, n}; " + GATHER("b + at[turn]")}, "b, ranks * n * sizeof(float)"),
        ({"step": "ncclBroadcast(rank ? nullptr : a, b, n, ncclFloat, 0, comm, stream);"}, "a, n"),
    ],
)
def test_a_window_is_spelled_for_the_place_of_the_set_up(parts, window):
    assert f"fabric.expose({window}" in convert(small_program(**parts), Backend.GIN).source


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        ({"step": ""}, "no collective"),
        ({"step": "ncclReduce(a, b, n, ncclFloat, ncclSum, 0, comm, stream);"}, "no rule for"),
        ({"step": "ncclAlltoAll(b, b, n, ncclFloat, comm, stream);"}, "in place"),
        ({"step": SUM("elsewhere(), b, n")}, "cannot be traced"),
        ({"step": SUM("a, b, n").replace("ncclSum", "chosen()")}, "built-in reduction"),
        ({"step": SUM("a, b, n").replace("ncclFloat", "ncclFloat8e4m3")}, "datatype"),
        ({"step": SUM("a, b, n") + SUM("a, b, n").replace("stream", "0")}, "more than one stream"),
        ({"step": SUM("a, b, n").replace("stream", "streams[turn]")}, "more than one stream"),
        ({"step": SUM("a, b, n") + SUM("a, b, n").replace("comm", "other")}, "communicator"),
        ({"step": "cudaStreamBeginCapture(stream, mode);" + SUM("a, b, n")}, "graph"),
        ({"step": f"if (rank) {GATHER('b')} else {GATHER('c')}"}, "different calls"),
        ({"step": f"ncclGroupStart(); {SEND} {GATHER('b')} ncclGroupEnd();"}, "mixes"),
        ({"step": f"if (rank) {{ ncclGroupStart(); {SEND} {SEND} ncclGroupEnd(); }}"}, "only some"),
        ({"step": f"ncclGroupStart(); {SEND}"}, "end of this group"),
        ({"step": f"auto f = [=] {{ {SEND} }}; f();"}, "capture by reference"),
        ({"step": f"int fabric; {SEND}"}, "needs the name"),
        ({"step": f"@ ; {SEND}"}, "cannot be parsed"),
        ({"step": f"{SEND} cudaFree(a); {SEND}"}, "freed before"),
        ({"top": f"#define POST {SEND}", "step": "POST;"}, "inside the macro"),
        ({"top": f"void unused(float* a) {{ {SEND} }}"}, "no plain chain"),
        ({"top": f"#define UNUSED {SEND}"}, "cannot follow"),
        ({"top": "__device__ void f(ncclDevComm c) { ncclGin(c, 0); }"}, "already uses the gin"),
        ({"top": "#define Place 1\n#include <map>"}, "macro Place"),
        ({"top": "void f() { f(); }"}, "recursion"),
        ({"allocate": "cudaMallocManaged(&a, n * 4);"}, "gives no window"),
        ({"allocate": "cudaMalloc(&a, (n + rank) * 4);"}, "another size"),
        ({"allocate": "if (rank == 0) n *= 2; cudaMalloc(&a, n * 4);"}, "another size"),
        ({"allocate": "if (argc > 1) cudaMalloc(&a, n * 4);"}, "branch or a loop"),
        ({"allocate": "\n#ifdef A\ncudaMalloc(&a, n * 4);\n#endif"}, "branch or a loop"),
        ({"allocate": "{ int m = n; m *= 4; cudaMalloc(&a, m); }"}, "out of reach"),
        ({"allocate": "{ float* p; cudaMalloc(&p, n * 8); a = p + n; }"}, "no variable holds"),
        ({"end": "cudaFree(lookup(0));"}, "is not known"),
    ],
)
def test_refusals(parts, reason):
    for backend in BACKENDS:
        with pytest.raises(NoRuleError, match=reason):
            convert(small_program(**parts), backend)


@pytest.mark.parametrize(
    ("top", "offset"),
    [
        ("", "int at = rank;"),
        ("", "int at = 0; if (rank) at = 1;"),
        ("", "int at = 0; for (int r = 0; r < rank; ++r) at += 1;"),
        ("", "int at = 0; for (; at < n; ++at) if (at == rank) break;"),
        ("", "int at = 0; int* p = &at; p[0] = rank;"),
        ("", "int at = 0; int& same = at; same = rank;"),
        ("", "int at = 0; read_offset(at);"),
        ("", "int at = 1; cudaMemcpy(&at, c, 4, cudaMemcpyDeviceToHost);"),
        ("", "int at; MPI_Comm_size(node, &at);"),
        ("", 'int at = atoi(getenv("AT"));'),
        ("", "std::vector<int> v(2, rank); v[0] = 1; int at = v[1];"),
        ("", "int v[2] = {0, 1}; for (int& each : v) each = rank; int at = v[1];"),
        ("#define at (rank * n)", ""),
        ("int pick(int r) { if (r) return 1; return 0; }", "int at = pick(rank);"),
        ("void set(int& x, int r) { if (r) return; x = 1; }", "int at = 0; set(at, rank);"),
        ("void set(int* v, int r) { v[1] = r; }", "int v[2] = {0}; set(v, rank); int at = v[1];"),
        ("struct S { int x; };", "S s{0}, t{1}; if (rank) s = t; int at = s.x;"),
    ],
)
def test_an_offset_that_may_depend_on_the_rank_is_refused(top, offset):
    source = small_program(top, step=f"{offset}\n{GATHER('b + at')}")
    with pytest.raises(NoRuleError, match="another place on each rank") as caught:
        convert(source, Backend.LSA)
    assert caught.value.line == line_with(source, "ncclAllGather")


def test_a_rank_from_the_command_line_is_refused():
    source = small_program().replace("MPI_Comm_rank(MPI_COMM_WORLD, &rank)", "rank = atoi(argv[1])")
    with pytest.raises(NoRuleError, match="depends on the rank"):
        convert(source, Backend.GIN)


def test_a_persons_own_blocks_are_used_if_they_have_room(moe):
    assert first_frozen_change(moe.seed, convert(moe.seed, Backend.GIN).source, "") is None
    step = f"// EVOLVE-BLOCK-START\n{SUM('a, b, n')}\n// EVOLVE-BLOCK-END"
    with pytest.raises(NoRuleError, match="leave no room"):
        convert(small_program(step=step), Backend.GIN)


def test_a_seed_without_markers_is_held_to_the_blocks_that_it_would_get():
    workload = load_workload(str(HERE / "gather_rows"))
    source = convert(workload.seed, Backend.LSA).source
    assert frozen_text_finding(workload, workload.seed, "") is None
    assert frozen_text_finding(workload, source, "") is None
    changed = frozen_text_finding(workload, source.replace("normal(1)", "normal(0)"), "")
    assert (changed.kind, changed.line) == ("frozen", line_with(source, "normal(1)"))


def test_convert_writes_a_workload_that_check_accepts(cuco, emulator, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = json.loads(cuco("convert", HERE / "scatter_sum", "--backend", "lsa", "--json").stdout)
    assert result["stages"] == {"original": "pass", "set-up": "pass", "converted": "pass"}
    assert result["output"] == "scatter_sum.lsa.cu"
    cuco("check", HERE / "scatter_sum", result["output"], "--target", "emulator")


def test_convert_writes_nothing_that_fails(cuco, emulator, tmp_path, monkeypatch):
    right = convert(source_of("plain_c.cu"), Backend.LSA)
    wrong = Conversion(right.set_up, right.source.replace("return a + b;", "return a;"))
    monkeypatch.setattr("engine.fastpath.convert.rewrite.convert", lambda *_: wrong)
    out = tmp_path / "out.cu"
    printed = cuco("convert", HERE / "plain_c.cu", "--backend", "lsa", "-o", out, code=1).stdout
    assert re.search(r"set-up +pass\nconverted +fail", printed)
    assert not out.exists()


def test_convert_says_why_it_refuses(cuco, tmp_path):
    arguments = HERE / REFUSED, "--backend", "gin", "-o", tmp_path / "out.cu", "--json"
    result = json.loads(cuco("convert", *arguments, code=1).stdout)
    assert (result["verdict"], result["output"]) == ("refused", None)
    assert result["findings"][0]["line"] == line_with(source_of(REFUSED), "first = context.scratch")


def test_convert_never_overwrites_its_input(cuco, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.cu").write_text(small_program())
    Path("link.cu").symlink_to("mine.cu")
    Path("mine.gin.cu").write_text("edited by hand")
    for extra, reason in [
        (["-o", "mine.cu"], "never overwritten"),
        (["-o", "link.cu"], "never overwritten"),
        (["-o", "missing/out.cu"], "no folder"),
        ([], "already there"),
    ]:
        assert reason in cuco("convert", "mine.cu", "--backend", "gin", *extra, code=2).stderr
    assert Path("mine.cu").read_text() == small_program()
