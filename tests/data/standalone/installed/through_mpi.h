// Stands in for NCCL. It is no part of the workload, so breaking the program leaves it alone.
#pragma once

#include <mpi.h>

enum ncclResult_t { ncclSuccess };

inline ncclResult_t ncclAllReduce(const int* from, int* to) {
  MPI_Allreduce(from, to, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  return ncclSuccess;
}
