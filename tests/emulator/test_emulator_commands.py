"""The emulator through the command line, with nothing standing in for the evaluator."""

import json
import re
import shutil
import textwrap
from pathlib import Path

import pytest

from benchmarks.mutations import RELAY
from tests.conftest import git

pytestmark = pytest.mark.usefixtures("emulator")


@pytest.fixture
def check(cuco, tmp_path, monkeypatch):
    """Runs a kernel and a `main` that are each on one line: lines 2 and 3."""
    monkeypatch.chdir(tmp_path)

    def run(kernel, main, *flags, code=1):
        source = f"#include <nccl.h>\n__global__ void k(int* p) {{ {kernel} }}\n"
        source += f"int main(int, char** argv) {{ int* p; cudaMalloc(&p, 256); {main} }}\n"
        Path("my program.cu").write_text(source)
        return json.loads(cuco("check", "my program.cu", *flags, "--json", code=code).stdout)

    return run


def test_a_search_finds_a_champion_and_labels_it_modelled(repo, cuco, listed):
    flags = ("--profile", "roce", "--candidates", 5, "--seed", 1, "--pin", "completion=signal")
    printed = cuco("run", "moe", "--target", "emulator", *flags).stdout
    candidates, status = listed(), json.loads(cuco("status", "--json").stdout)
    assert [(each["status"], each["timing"]) for each in candidates] == [
        ("verified", "modelled")
    ] * 5
    assert status["limit_ms"] < status["best"]["ms"] < candidates[1]["ms"]
    assert "modelled ms" in printed
    assert "measured" not in printed
    assert "Cuco-Timing: modelled" in git("log", "-1", "cuco/moe-1/best")
    git("checkout", "-q", "--detach", "cuco/moe-1/best")
    verdict = json.loads(cuco("check", "moe", "--profile", "roce", "--json").stdout)
    assert (verdict["verdict"], verdict["ms"]) == ("pass", status["best"]["ms"])


def test_the_demo_leaves_a_repository_to_explore(cuco, tmp_path, monkeypatch, listed):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    hint = cuco("demo", "--target", "emulator", "--candidates", 1).stderr
    monkeypatch.chdir(re.search(r"cd (\S+) &&", hint)[1])
    assert [each["status"] for each in listed()] == ["verified"]


def test_a_seeds_race_is_stored_and_shown(repo, cuco, listed):
    seed = shutil.copytree(RELAY.folder, repo / "relay") / "seed.cu"
    seed.write_text(RELAY.seed.replace("    const int next", "cudaStreamCreate(&stream); int next"))
    assert "fails its own check" in cuco("run", "relay", "--target", "emulator", code=2).stderr
    finding = listed()[0]["findings"][0]
    assert (finding["kind"], finding["line"]) == ("race", finding["lines"][0])
    assert "different streams" in cuco("show", 1).stdout


@pytest.mark.parametrize(
    ("kernel", "main", "kind", "line"),
    [
        ("for (;;) p[threadIdx.x]++;", "k<<<1, 1>>>(p);", "hang", 2),
        ("", "for (volatile int i = 0;;) i = i + 1;", "hang", 3),
        ("while (*(volatile int*)p) {}", "k<<<1, 1>>>(p);", "deadlock", 2),
        ("*p = 1;", "k<<<1, 1>>>(nullptr);", "out-of-range", 2),
        ("p[64] = 1;", "k<<<1, 1>>>(p);", "out-of-range", 2),
        ("assert(p == nullptr);", "k<<<1, 1>>>(p);", "crash", 2),
        ("volatile int big[99]; k(p); *p = big[0];", "k<<<1, 1>>>(p);", "crash", 2),
        ("", "return *(volatile int*)argv[1];", "crash", 3),
        ("", "return *p;", "crash", 3),
        ("", "for (;;) cudaMalloc(&p, 1 << 30);", "memory", 3),
        ("", "k<<<1, 2000>>>(p);", "misuse", 3),
        ("", "exit(3);", "exit", 3),
        ("", "return 3;", "exit", None),
        ("", 'puts("test FAILED");', "exit", None),
        ("", "int x = ;", "build", 3),
    ],
)
def test_a_broken_program_fails_with_a_finding(check, kernel, main, kind, line):
    verdict = check(kernel, main, "--timeout", 1)
    assert verdict["verdict"] == "fail"
    assert (verdict["findings"][0]["kind"], verdict["findings"][0]["line"]) == (kind, line)


def test_runaway_host_memory_is_stopped(check):
    finding = check("", "for (;;) argv[0] = (char*)memset(malloc(1 << 20), 1, 1 << 20);")[
        "findings"
    ][0]
    assert (finding["kind"], finding["line"]) == ("memory", 3)


@pytest.mark.parametrize(
    ("kernel", "main", "named", "line"),
    [
        ('asm volatile("membar.sys;");', "", "inline PTX", 2),
        ('float x; asm("ex2.approx.f32 %0, %0; exit;" : "+f"(x));', "", "inline PTX", 2),
        ('int x; asm("ldmatrix.sync.aligned.m8n8.x1.b16 {%0}, [%0];" : "+r"(x));', "", "PTX", 2),
        ("", "cudaGraph_t graph;", "cudaGraph_t", 3),
        ("", "ncclCommInitAll(nullptr, 2, nullptr);", "ncclCommInitAll", 3),
        ("\n#include <cutlass/cutlass.h>\n", "", "cutlass/cutlass.h", 3),
    ],
)
def test_what_cannot_be_emulated_is_named_and_neither_passes_nor_fails(
    check, kernel, main, named, line
):
    verdict = check(kernel, main, code=125)
    assert verdict["verdict"] == "unsupported"
    assert named in verdict["findings"][0]["message"]
    assert verdict["findings"][0]["line"] == line


def test_macros_headers_and_arguments_reach_the_program(check, tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "more/extra.h").write_text("const int extra = 3;\n")
    main = '\n#include "extra.h"\nreturn atoi(argv[1]) != N + extra;'
    assert check("", main, "-D", "N=4", "-I", "more", "--arg", "7", code=0)["findings"] == []
    assert check("", main, "-D", "N=5", "-I", "more", "--arg", "7")["verdict"] == "fail"


def test_launch_syntax_is_rewritten_only_where_it_is_one(cuco, tmp_path):
    source = r"""
        namespace a { template <class T, int N>
        __global__ void add(T* p, int by = 1) { *p += by * N; } }
        __global__ void set(int* p, const int* unused) { *p = 1; }
        int main() {
          int* p;
          cudaMallocManaged(&p, 4);
          const char* text = "set<<<1, 1>>>(p); asm(\"x\")";  // set<<<
          if (p) set<<<1'0 / 10, dim3(1 << 0, 1)>>>(p, NULL); else set<<<1, 1>>>(p, 0);
          ::a::add<int, (3 > 2) + 1>
              <<<std::max<int>(1, 2 >> 1), 1>>>(p);
          void (*table[])(int*, int) = {a::add<int, 10>};
          table[0]<<<1, 1, 0, 0>>>(p, 2);
          cudaDeviceSynchronize();
          return *p != 23 || text[3] != '<';
        }"""
    (tmp_path / "launches.cu").write_text(textwrap.dedent(source))
    assert "pass" in cuco("check", tmp_path / "launches.cu", "--ranks", 1).stdout


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("moe", "--ranks", 3, "--nodes", 2), "multiple of --nodes"),
        (("moe", "--target", "emulator", "--ranks", 9), "at most 8"),
        (("moe", "--target", "emulator", "--link", "pcie"), "--profile shared-gpu-pcie"),
        (("moe", "--target", "gpu", "--profile", "roce"), "only to the emulator"),
        (("moe", "--profile", "rocee"), "Did you mean 'roce'"),
        (("moe", "-D", "X"), "its own main"),
        (("missing.cu",), "missing.cu"),
        (("seed.cu",), "Name the workload first"),
        (("seed.cu", "--target", "gpu"), "Name the workload first"),
    ],
)
def test_a_wrong_request_is_explained(cuco, tmp_path, monkeypatch, flags, words):
    monkeypatch.chdir(tmp_path)
    shutil.copy(RELAY.seed_path, tmp_path)
    assert words in cuco("check", *flags, code=2).stderr
