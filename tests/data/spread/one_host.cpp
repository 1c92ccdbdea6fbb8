// Preloaded ahead of recorded/no_card.cpp. Copies are real, NCCL checks the id that it is given,
// and the last rank is slow to get ready.
#include <unistd.h>

#include <chrono>
#include <cstring>

namespace {

struct Id {
  char bytes[128];
};

struct Seen {
  int rank, ranks, device, reductions, poisoned_at;
};

int device;
thread_local Seen* seen;

}  // namespace

extern "C" {

int cudaSetDevice(int number) {
  device = number;
  return 0;
}

int ncclGetUniqueId(Id* id) {
  for (int i = 0; i < 128; ++i) id->bytes[i] = 2 * i;
  return 0;
}

int ncclCommInitRank(Seen** comm, int ranks, Id id, int rank) {
  Id wanted;
  ncclGetUniqueId(&wanted);
  *comm = seen = new Seen{rank, ranks, device};
  return memcmp(&id, &wanted, sizeof id) != 0;
}

int ncclAllReduce(void*, void*, size_t, int, int, Seen* comm) {
  ++comm->reductions;
  return 0;
}

int cudaMemsetAsync() {
  if (seen->rank == seen->ranks - 1) usleep(200'000);
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  seen->poisoned_at = now / std::chrono::milliseconds(1);
  return 0;
}

int cudaMemcpyAsync(void* to, const void* from, size_t bytes) {
  memcpy(to, from, bytes);
  return 0;
}

}  // extern "C"
