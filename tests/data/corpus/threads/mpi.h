// As much of MPI as the corpus uses, with threads for ranks, since only ranks in one process run
// side by side on one card.
#pragma once

#include <unistd.h>

#include <atomic>
#include <barrier>
#include <cstdio>
#include <cstring>
#include <optional>
#include <thread>
#include <vector>

namespace threads {

inline int ranks;
inline thread_local int rank, barriers;
inline std::optional<std::barrier<>> meeting;
inline const void* broadcast;

// Returns how many ranks failed.
inline int run(int (*program)(), int count) {
  ranks = count;
  meeting.emplace(count);
  std::atomic<int> failed = 0;
  std::vector<std::thread> started;
  for (int each = 0; each < count; ++each) {
    started.emplace_back([&, each] {
      rank = each;
      failed += program() != 0;
    });
  }
  for (std::thread& thread : started) thread.join();
  return failed;
}

}  // namespace threads

enum MPI_Comm { MPI_COMM_WORLD };
enum MPI_Datatype { MPI_BYTE };

inline void MPI_Init(int*, char***) {}
inline void MPI_Finalize() {}
inline void MPI_Abort(MPI_Comm, int status) { _exit(status); }
inline void MPI_Comm_rank(MPI_Comm, int* rank) { *rank = threads::rank; }
inline void MPI_Comm_size(MPI_Comm, int* ranks) { *ranks = threads::ranks; }

// Leaves a trail, so that the log of a twin that hangs shows how far each rank came.
inline void MPI_Barrier(MPI_Comm) {
  fprintf(stderr, "[rank %d, barrier %d] ", threads::rank, ++threads::barriers);
  threads::meeting->arrive_and_wait();
}

inline void MPI_Bcast(void* data, int bytes, MPI_Datatype, int root, MPI_Comm comm) {
  if (threads::rank == root) threads::broadcast = data;
  MPI_Barrier(comm);
  if (threads::rank != root) memcpy(data, threads::broadcast, bytes);
  MPI_Barrier(comm);
}
