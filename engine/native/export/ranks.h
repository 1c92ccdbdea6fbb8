// Starts the ranks: as threads of this process, or with USE_MPI as the processes of an MPI job.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#ifdef USE_MPI
#include <mpi.h>
#else
#include <atomic>
#include <cstring>
#include <thread>
#include <vector>
#endif

namespace ranks {

struct Place {
  int rank;
  int ranks;
  int on_host;  // its number among the ranks of its host
};

#ifdef USE_MPI

inline void barrier(const Place&) { MPI_Barrier(MPI_COMM_WORLD); }

inline void broadcast(const Place&, void* data, int bytes) {
  MPI_Bcast(data, bytes, MPI_BYTE, 0, MPI_COMM_WORLD);
}

inline double largest(const Place&, double value) {
  double result;
  MPI_Allreduce(&value, &result, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return result;
}

// The launcher decides how many there are. Returns the exit status.
template <typename Work>
int run(int /* count */, Work work) {
  Place place;
  MPI_Comm host;
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &place.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &place.ranks);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_rank(host, &place.on_host);
  const int status = work(place);
  MPI_Finalize();
  return status;
}

#else

inline std::atomic<long> arrivals = 0;
inline std::vector<const void*> offered;

// It spins, because waking a thread would add tens of microseconds to a step's time.
inline void barrier(const Place& place) {
  const long full = (arrivals++ / place.ranks + 1) * place.ranks;
  while (arrivals < full) std::this_thread::yield();
}

inline void broadcast(const Place& place, void* data, int bytes) {
  offered[place.rank] = data;
  barrier(place);
  if (place.rank != 0) memcpy(data, offered[0], bytes);
  barrier(place);
}

inline double largest(const Place& place, double value) {
  offered[place.rank] = &value;
  barrier(place);
  double result = value;
  for (const void* each : offered) result = std::max(result, *static_cast<const double*>(each));
  barrier(place);
  return result;
}

// Returns the exit status.
template <typename Work>
int run(int count, Work work) {
  std::atomic<int> status = 0;
  std::vector<std::thread> threads;
  offered.resize(count);
  for (int rank = 0; rank < count; ++rank) {
    threads.emplace_back([&, rank] { status |= work(Place{rank, count, rank}); });
  }
  for (std::thread& thread : threads) thread.join();
  return status;
}

#endif

// Without destructors, which would wait for the other ranks or for NCCL's own threads.
[[noreturn]] inline void leave(int status) {
  fflush(nullptr);
  _exit(status);
}

}  // namespace ranks
