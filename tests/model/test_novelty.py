import random
import re

import pytest

from engine.model.novelty import fingerprint
from tests.conftest import ROOT

SEED = (ROOT / "workloads/moe/seed.cu").read_text()
SOURCE = """
#include <nccl.h>
#define TWICE(v) ((v) * 2)
constexpr int kTile = 64, kDepth = 2;
enum Phase { kSend, kWait };
struct Plan {
  int rows;
  float* data;
  int half_of() const { return rows / 2; }
};
template <typename T, int N>
__global__ void __launch_bounds__(256) push(T* out, Plan plan, ncclDevComm comm) {
  int x = threadIdx.x;  // the lane
  ncclLsaBarrierSession<ncclCoopCta> barrier{ncclCoopCta(), comm, ncclTeamTagLsa(), 0};
  auto twice = [&](int value) { return TWICE(value); };
#pragma unroll 4
  for (int i = 0; i < plan.half_of(); ++i) out[i] = __expf(plan.data[i * kTile + x]) + twice(N);
  barrier.sync(ncclCoopCta(), cuda::memory_order_release);
  __threadfence();
  __syncthreads();
  printf("a // b %d", kSend + kDepth);
}
"""
OWN = "TWICE v kTile kDepth Phase kSend Plan rows data half_of T N push out plan comm x barrier i"


def renamed(source, **names):
    for old, new in names.items():
        source, count = re.subn(rf"(?<!Idx\.)\b{old}\b", new, source)
        assert count
    return source


@pytest.mark.parametrize("name", OWN.split())
def test_a_name_of_its_own_does_not_count(name):
    assert fingerprint(renamed(SOURCE, **{name: "other"})) == fingerprint(SOURCE)


def test_comments_and_layout_do_not_count():
    other = SOURCE.replace("// the lane", "/* a\n lane */").replace(", ", " ,\n\t")
    other = other.replace("((v) * 2)", "\\\n((v)*2)  // double").replace("\n", "\r\n")
    assert fingerprint(other) == fingerprint(SOURCE)
    assert fingerprint("A<B<int>> c;") == fingerprint("A<B<int> > c;")


def test_a_real_seed_under_other_names():
    other = renamed(SEED, kSortThreads="kA", kVector="kB", Schedule="Mine", context="c", s="st")
    assert fingerprint(other) == fingerprint(SEED)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("kTile = 64", "kTile = 128"),
        ("rows / 2", "rows / 2.0"),
        ("i < plan", "i <= plan"),
        ("__expf", "__logf"),
        ("threadIdx.x", "threadIdx.y"),
        ("threadIdx", "blockIdx"),
        ("barrier.sync", "barrier.arrive"),
        ("<ncclCoopCta>", "<ncclCoopWarp>"),
        ("memory_order_release", "memory_order_relaxed"),
        ("__threadfence();\n  __syncthreads();", "__syncthreads();\n  __threadfence();"),
        ("unroll 4", "unroll 8"),
        ("#pragma unroll 4\n", ""),
        ("i * kTile", "i * kDepth"),
        ("kSend + ", "kWait + "),
        ("// b", "// c"),
        ("<nccl.h>", "<mpi.h>"),
        ("TWICE(v) ", "TWICE (v) "),
    ],
)
def test_a_change_of_meaning_counts(old, new):
    assert old in SOURCE
    assert fingerprint(SOURCE.replace(old, new)) != fingerprint(SOURCE)


@pytest.mark.parametrize(
    ("shape", "one", "other"),
    [
        ("void f() { int @ = threadIdx.@; use(@); }", "x", "y"),
        ("struct P { int @; }; void f(float2 v, P p) { p.@ = v.@; }", "x", "y"),
        ("void f() { int @ = 0; } void g() { use(@(1.f)); }", "sinh", "cosh"),
        ("half2 @(half2 a, half2 b) { return {@(a.x, b.x), @(a.y, b.y)}; }", "min", "max"),
        ("void f(int n) { use(n * @); }", "INT_MAX", "INT_MIN"),
        ("void f() { use(LIMIT * @, 1); }", "FLT_MAX", "FLT_MIN"),
        ("void f() { int a[] = {ONE & @, 1}; }", "O_RDONLY", "O_RDWR"),
        ("void f(int a) { if (LOW < a && a > @) g(); }", "INT_MAX", "INT_MIN"),
        ("void f() { auto a = g<int, @, 2>(); }", "Sum", "Product"),
        ("void f() { auto a = (const @*)p; g<const @>(a); }", "float2", "float4"),
        ("void f() { struct @ t; }", "timeval", "timespec"),
        ("using namespace @;", "fast", "exact"),
        ("int @ = 0; int g() { return std::@(1, 2); }", "gcd", "lcm"),
        ('extern "C" float @(float); float g() { return @(1); }', "sinhf", "coshf"),
        ("#define @\n#include <cassert>\n", "NDEBUG", "DEBUG"),
        ("#define OP(n) nccl##n\nint @; int g() { return OP(@); }", "Sum", "Max"),
        ("class S { public: void @() {} };", "step", "run"),
        ("int f(int a, int b) { return @; }", "a++ + b", "a + ++b"),
        ("#define A 1@+ 2\n", " ", "\n"),
        ('auto s = R"(a " // @)";', "b", "c"),
        ("int n = 1'000; int m = @; char c = '\"';", "1", "2"),
        ("# EVOLVE-BLOCK-START\nn = total // @\n# EVOLVE-BLOCK-END\n", "2", "4"),
        ("# EVOLVE-BLOCK-START\nif a:\n  b()\n@c()\n# EVOLVE-BLOCK-END\n", "", "  "),
    ],
)
def test_what_only_looks_like_a_renaming(shape, one, other):
    assert fingerprint(shape.replace("@", one)) != fingerprint(shape.replace("@", other))


def test_no_library_name_in_a_real_seed_can_be_changed_unseen():
    code = re.sub(r"//.*", "", SEED)
    pattern = r"\b(?:(?:nccl|cuda|cublas|__|CUCO)\w+|u?int\d+_t|size_t|uint4)|(?<=cuco::)\w+"
    names = set(re.findall(pattern, code))
    assert len(names) > 20
    for name in names:
        assert fingerprint(re.sub(rf"\b{name}\b", "other", code)) != fingerprint(code), name


def test_broken_code_has_a_fingerprint_too():
    chance = random.Random(0)
    words = [*re.findall(r"\w+|\S|\n", SOURCE), "\udcff", "/*", "'"]
    texts = {" ".join(chance.choices(words, k=chance.randrange(30))) for _ in range(2000)}
    assert len({fingerprint(text) for text in texts}) > 1500
