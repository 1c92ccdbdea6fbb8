"""Ways of writing a program that the emulator must take, and faults too small for the corpus."""

import json
from pathlib import Path

import pytest

from tests.conftest import ROOT

CORPUS = ROOT / "tests/data/corpus"


@pytest.fixture
def check(cuco, build_cache, tmp_path, monkeypatch):
    """Returns the findings as (kind, text of the first line, message)."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(build_cache))

    def run(source, *flags, code):
        text = f'#include "corpus.h"\n{source}\n'
        Path("program.cu").write_text(text)
        options = ("--target", "emulator", "-I", CORPUS, "--timeout", 5, "--json", *flags)
        findings = json.loads(cuco("check", "program.cu", *options, code=code).stdout)["findings"]
        lines = ["", *text.splitlines()]
        return [(f["kind"], lines[f["line"] or 0].strip(), f["message"]) for f in findings]

    return run


def launching(kernel, shape="1, 1", needs="lsa_needs(0)"):
    return f"""{kernel}
        int main() {{
          Job job({needs});
          job.rounds = 2;
          while (job.next_round()) kernel<<<{shape}, 0, job.stream>>>(job.round);
          return job.finish();
        }}"""


def test_common_idioms_pass(check):
    source = """
        #include <unistd.h>
        #if __CUDACC_VER_MAJOR__ < 12
        #error too old
        #endif
        __device__ inline int never_called(const int* at) {
          int value;
          asm volatile("ld.acquire.sys.b32 %0, [%1];"
                       : "=r"(value) : "l"(__cvta_generic_to_global(at)));
          return value;
        }
        __global__ void last_block_clears_the_count(int* count) {
          if (atomicAdd(count, 1) == gridDim.x - 1) *count = 0;
        }
        __global__ void only_one_thread_reads(int* out, int rounds) {
          __shared__ alignas(16) int step;
          if (threadIdx.x == 0) step = rounds;
          int sum = 0;
          for (int i = 0; i < rounds; ++i) sum += threadIdx.x == 0 ? step * i : i;
          __syncthreads();
          out[threadIdx.x] = sum + step;
        }
        __global__ void everyone_watches_the_clock(Round r) {
          const long long start = clock64();
          __syncthreads();
          r.expect(clock64() - start < 100'000);
        }
        __global__ void barrier_from_two_handles(Round r) {
          const ncclCoopAny coop = ncclCoopCta();
          ncclBarrierSession<ncclCoopAny> barrier(coop, ncclTeamLsa(r.comm), ncclTeamRail(r.comm),
              ncclGin(r.comm, 0), r.comm.lsaBarrier, r.comm.railGinBarrier, 0);
          r.out[threadIdx.x] = r.mine(threadIdx.x);
          const int* theirs = (int*)ncclGetPeerPointer(r.outbox, 0, r.previous);
          barrier.sync(coop, cuda::memory_order_acq_rel, ncclGinFenceLevel::None);
          r.expect(theirs[threadIdx.x] == r.theirs(threadIdx.x));
        }
        int main(int count, char** words) {
          ncclDevCommRequirements needs = gin_needs(0);
          needs.lsaBarrierCount = needs.railGinBarrierCount = 1;
          Job job(needs);
          job.expect(getopt(count, words, "v") == 'v');
          const void* erased = (const void*)last_block_clears_the_count;
          void* arguments[] = {&job.round.scratch};
          CHECK(cudaLaunchKernel(erased, 4, 1, arguments, 0, job.stream));
          only_one_thread_reads<<<1, 64, 0, job.stream>>>(job.round.scratch, count);
          everyone_watches_the_clock<<<1, 256, 0, job.stream>>>(job.round);
          barrier_from_two_handles<<<1, 64, 0, job.stream>>>(job.round);
          return job.finish();
        }"""
    assert check(source, "--arg=-v", code=0) == []


def test_a_long_exchange_in_one_kernel_takes_linear_time(check):
    kernel = """__global__ void kernel(Round r) {
          const ncclGin gin(r.comm, 0);
          for (int i = 1; i <= 5000; ++i) {
            gin.signal(r.world, r.next, ncclGin_SignalInc{0});
            gin.waitSignal(ncclCoopThread(), 0, (r.number - 1) * 5000 + i);
          }
        }"""
    assert check(launching(kernel, needs="gin_needs(1)"), code=0) == []


RACES = {
    "count cleared by a block that need not be last": (
        "4, 1",
        "atomicAdd(r.scratch, 1); if (blockIdx.x == 3) *r.scratch = 0;",
    ),
    "spin on ordinary memory": (
        "1, 1",
        "*(int*)ncclGetPeerPointer(r.inbox, 0, r.next) = 1; while (!*r.in) __threadfence();",
    ),
    "flag left up between two ranks of three": (
        "1, 1",
        "int* box = (int*)ncclGetPeerPointer(r.inbox, 0, 2); cuda::atomic_ref<int> flag(*box);"
        "if (r.rank == 1) box[1] = 1, flag = 1; if (r.rank == 2) flag.wait(0), r.expect(box[1]);",
    ),
}


@pytest.mark.parametrize("name", RACES)
def test_a_race_is_found_at_its_line(name, check):
    shape, body = RACES[name]
    source = launching(f"__global__ void kernel(Round r) {{\n{body}\n}}", shape)
    assert check(source, "--ranks", 3, code=1)[0][:2] == ("race", body)


def test_a_store_past_a_peers_window_is_found(check):
    source = """
        __global__ void kernel(ncclWindow_t w) { ((char*)ncclGetLsaPointer(w, 0, 0))[4096] = 1; }
        int main() {
          Job job;
          const ncclWindow_t window = job.expose(job.allocate(8192), 4096, 0);
          if (job.round.rank == 1) kernel<<<1, 1>>>(window);
          cudaDeviceSynchronize();
          return job.finish();
        }"""
    assert "outside its windows" in check(source, code=1)[0][2]


def test_a_race_with_a_large_fill_is_found(check):
    source = """
        __global__ void kernel(int* data) { data[100'000] = 1; }
        int main() {
          Job job;
          int* data = job.allocate(1 << 20);
          cudaMemsetAsync(data, 0, 1 << 20, job.new_stream());
          kernel<<<1, 1, 0, job.stream>>>(data);
          return job.finish();
        }"""
    assert "different streams" in check(source, code=1)[0][2]


def test_requirements_that_no_release_accepts_are_refused(check):
    needs = "ncclDevCommRequirements{.ginConnectionType = NCCL_GIN_CONNECTION_FULL}"
    source = launching("__global__ void kernel(Round) {}", needs=needs)
    assert "NCCL_DEV_COMM_REQUIREMENTS_INITIALIZER" in check(source, code=1)[0][2]


def test_a_race_in_a_helper_names_both_calls(check):
    kernel = """__device__ void set(int* at) { *at = threadIdx.x; }
        __global__ void kernel(Round r) {
          set(r.out + threadIdx.x);
          set(r.out + threadIdx.x + 1);
        }"""
    message = check(launching(kernel, "1, 2"), code=1)[0][2]
    assert "line 2 (from line 4)" in message
    assert "line 2 (from line 5)" in message


def test_a_failure_in_a_buffered_stream_is_seen(check):
    source = 'int main() { std::ios::sync_with_stdio(false); std::cout << "FAIL\\n"; }'
    assert check(f"#include <iostream>\n{source}", code=1)[0][0] == "exit"


@pytest.mark.parametrize(
    "line",
    [
        '__global__ void f(int n) { if (n > 9000) asm volatile("membar.sys;" ::: "memory"); }',
        "__device__ void f(ncclLLA2AHandle handle) {}",
        "__global__ void __cluster_dims__(2, 1, 1) f() {}",
        "namespace cg = cooperative_groups; __global__ void f() { cg::this_cluster(); }",
        "__global__ void f(int4* at) { cuda::atomic_ref<int4>(*at).load(); }",
        "__global__ void f(int** at) { *at = new int; } int main() { f<<<1, 1>>>(nullptr); }",
    ],
)
def test_valid_code_beyond_the_emulator_is_unsupported(line, check):
    findings = check(f"#include <cooperative_groups.h>\n{line}", code=125)
    assert findings[0][:2] == ("unsupported", line)
