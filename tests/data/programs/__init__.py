"""Host-driven programs in different styles: a folder is a workload, and a file has its own main."""

from pathlib import Path

HERE = Path(__file__).parent
REFUSED = "halo"
WORKLOADS = sorted({each.parent.name for each in HERE.glob("*/workload.toml")} - {REFUSED})
STANDALONE = sorted(each.name for each in HERE.glob("*.cu"))


def source_of(name):
    return (HERE / name if name.endswith(".cu") else HERE / name / "seed.cu").read_text()


def small_program(
    top="",
    allocate="cudaMalloc(&a, n * sizeof(float));",
    step="ncclAllReduce(a, b, n, ncclFloat, ncclSum, comm, stream);",
    end="cudaFree(a);",
):
    """One that the rules can convert, until a test replaces a part of it."""
    return f"""#include <mpi.h>
#include <nccl.h>
#include <vector>
{top}
__global__ void produce(float* a) {{ a[threadIdx.x] = threadIdx.x; }}
__global__ void consume(const float* b, float* c) {{ c[threadIdx.x] = b[threadIdx.x]; }}

int main(int argc, char** argv) {{
  int rank, ranks, n = 32;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  ncclUniqueId id;
  if (rank == 0) ncclGetUniqueId(&id);
  MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
  ncclComm_t comm;
  ncclCommInitRank(&comm, ranks, id, rank);
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  float *a, *b, *c;
  cudaMalloc(&c, n * sizeof(float));
  cudaMalloc(&b, ranks * n * sizeof(float));
  {allocate}
  for (int turn = 0; turn < 2; ++turn) {{
    produce<<<1, n, 0, stream>>>(a);
    {step}
    consume<<<1, n, 0, stream>>>(b, c);
  }}
  cudaStreamSynchronize(stream);
  {end}
  cudaFree(b);
  ncclCommDestroy(comm);
  MPI_Finalize();
}}
"""


def line_with(source, words):
    return source[: source.index(words)].count("\n") + 1
