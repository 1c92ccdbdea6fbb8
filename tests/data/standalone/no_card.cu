// It makes no CUDA call, so it runs under mpirun on any machine. Its times are made up. With
// kChanged set, its last rank misbehaves as the first argument says, but only in a real run.
#include <mpi.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "through_mpi.h"

// EVOLVE-BLOCK-START
constexpr int kChanged = 0;  // cuco: tune 0 1
// EVOLVE-BLOCK-END

// Adds this run to a file, and returns how many of its kind are there.
int count_run(const char* path) {
  FILE* file = fopen(path, "a+");
  fputc('0' + kChanged, file);
  rewind(file);
  int runs = 0;
  for (int each; (each = fgetc(file)) != EOF;) runs += each == '0' + kChanged;
  fclose(file);
  return runs;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank, ranks;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const std::string asked = argc > 1 ? argv[1] : "";
  const bool is_real = getenv("CUDA_MODULE_LOADING");
  if (asked.starts_with("unemulated") && !is_real) fork();
  const bool is_chosen = is_real && rank == ranks - 1;
  const std::string fault = is_chosen && kChanged ? asked : "";
  const int runs = is_chosen && argc > 2 ? count_run(argv[2]) : 0;

  int sum = 0;
  ncclAllReduce(&rank, &sum);
  bool passes = sum == ranks * (ranks - 1) / 2 || asked == "unemulated-blind";
  if (fault == "wrong" || (fault == "flaky" && runs == 3)) passes = false;
  if (fault == "crash") abort();
  if (fault == "hang" && fork() == 0) setsid();
  while (fault == "hang") sleep(1);
  if (fault != "silent") printf("Verification: %s\n", passes ? "PASS" : "FAIL");
  printf("Time: %.1f ms\n", 1.0 + rank * (kChanged ? 1 : 3));
  if (is_chosen && getenv("SHOW")) printf("can read: %d\n", access(getenv("SHOW"), R_OK) == 0);
  MPI_Finalize();
}
