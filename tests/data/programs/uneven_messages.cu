// An all-to-all in which every pair has its own count, some of them zero. A plain struct goes
// through helper functions that are declared first and defined after main.
#include <mpi.h>
#include <nccl.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

struct Job {
  int rank, ranks;
  size_t capacity;
  ncclComm_t comm;
  cudaStream_t stream;
  long long *outgoing, *incoming, *digest;
};

static void open_job(Job* job, int unit);
static void exchange(const Job& job, int unit);
static void run_round(const Job& job, int unit, int round);
static void close_job(Job* job);

static void check(ncclResult_t result) {
  if (result != ncclSuccess) MPI_Abort(MPI_COMM_WORLD, 1);
}

template <typename T>
static T* device_array(size_t count) {
  T* data = nullptr;
  if (cudaMalloc(&data, count * sizeof(T)) != cudaSuccess) MPI_Abort(MPI_COMM_WORLD, 1);
  return data;
}

static int count_of(int from, int to, int unit) { return (from + 2 * to + 1) % 3 * unit; }

__host__ __device__ inline long long token(int from, int index, int round) {
  return round * 1000003LL + from * 1009 + index;
}

__global__ void pack(long long* outgoing, int count, int rank, int round) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) outgoing[i] = token(rank, i, round);
}

__global__ void fold(const long long* incoming, int count, long long* digest) {
  for (int i = 0; i < count; ++i) *digest += (i + 1) * incoming[i];
}

static long long expected_digest(const Job& job, int unit, int rounds) {
  long long digest = 0;
  for (int round = 0; round < rounds; ++round) {
    int place = 0;
    for (int from = 0; from < job.ranks; ++from) {
      int first = 0;
      for (int to = 0; to < job.rank; ++to) first += count_of(from, to, unit);
      for (int i = 0; i < count_of(from, job.rank, unit); ++i) {
        digest += ++place * token(from, first + i, round);
      }
    }
  }
  return digest;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int unit = 13;
  if (argc > 1) unit = atoi(argv[1]);
  Job job;
  open_job(&job, unit);

  const int rounds = 3;
  const double began = MPI_Wtime();
  for (int round = 0; round < rounds; ++round) run_round(job, unit, round);
  cudaStreamSynchronize(job.stream);
  printf("Time: %f ms\n", (MPI_Wtime() - began) * 1e3 / rounds);

  long long digest;
  cudaMemcpy(&digest, job.digest, sizeof digest, cudaMemcpyDeviceToHost);
  printf("Verification: %s\n", digest == expected_digest(job, unit, rounds) ? "PASS" : "FAIL");
  close_job(&job);
  MPI_Finalize();
}

static void open_job(Job* job, int unit) {
  MPI_Comm_rank(MPI_COMM_WORLD, &job->rank);
  MPI_Comm_size(MPI_COMM_WORLD, &job->ranks);
  ncclUniqueId id;
  if (job->rank == 0) check(ncclGetUniqueId(&id));
  MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
  check(ncclCommInitRank(&job->comm, job->ranks, id, job->rank));
  cudaStreamCreate(&job->stream);
  job->capacity = 2 * unit * job->ranks;
  job->outgoing = device_array<long long>(job->capacity);
  job->incoming = device_array<long long>(job->capacity);
  job->digest = device_array<long long>(1);
  cudaMemsetAsync(job->digest, 0, sizeof(long long), job->stream);
}

static void exchange(const Job& job, int unit) {
  size_t sent = 0, received = 0;
  check(ncclGroupStart());
  for (int peer = 0; peer < job.ranks; ++peer) {
    const int out = count_of(job.rank, peer, unit), in = count_of(peer, job.rank, unit);
    if (out > 0) check(ncclSend(&job.outgoing[sent], out, ncclInt64, peer, job.comm, job.stream));
    if (in > 0) check(ncclRecv(&job.incoming[received], in, ncclInt64, peer, job.comm, job.stream));
    sent += out;
    received += in;
  }
  check(ncclGroupEnd());
}

static void run_round(const Job& job, int unit, int round) {
  int due = 0;
  for (int from = 0; from < job.ranks; ++from) due += count_of(from, job.rank, unit);
  pack<<<1, 64, 0, job.stream>>>(job.outgoing, job.capacity, job.rank, round);
  exchange(job, unit);
  fold<<<1, 1, 0, job.stream>>>(job.incoming, due, job.digest);
}

static void close_job(Job* job) {
  for (long long* each : {job->outgoing, job->incoming, job->digest}) cudaFree(each);
  ncclCommDestroy(job->comm);
}
