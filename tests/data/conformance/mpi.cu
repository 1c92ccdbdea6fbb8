// MPI on three ranks. There is no CUDA here, so that any MPI's compiler can build it.
#include <mpi.h>

#include "host.h"

using Ints = std::vector<int>;

constexpr int kRanks = 3;
const MPI_Comm world = MPI_COMM_WORLD;
int rank, next, previous;  // each rank has its own globals

void reductions() {
  const int own[] = {rank + 1, 1 << rank};
  Ints got(2);
  OK(MPI_Allreduce(own, got.data(), 2, MPI_INT, MPI_SUM, world));
  REQUIRE(got == Ints{6, 7});
  OK(MPI_Reduce(own, got.data(), 2, MPI_INT, MPI_BXOR, 1, world));
  REQUIRE(rank != 1 || got == Ints{0, 7});
  OK(MPI_Scan(own, got.data(), 1, MPI_INT, MPI_PROD, world));
  REQUIRE(got[0] == Ints{1, 2, 6}[rank]);
  OK(MPI_Exscan(own, got.data(), 1, MPI_INT, MPI_SUM, world));
  REQUIRE(rank == 0 || got[0] == rank * (rank + 1) / 2);
  const int rows[] = {rank, 10 * rank, 100 * rank};
  OK(MPI_Reduce_scatter_block(rows, got.data(), 1, MPI_INT, MPI_MAX, world));
  REQUIRE(got[0] == Ints{2, 20, 200}[rank]);
  struct {
    double time;
    int rank;
  } slowest = {rank == 0 ? 0.5 : 1.5, rank};
  OK(MPI_Allreduce(MPI_IN_PLACE, &slowest, 1, MPI_DOUBLE_INT, MPI_MAXLOC, world));
  REQUIRE(slowest.time == 1.5 && slowest.rank == 1);
}

void even_pieces() {
  int word = rank;
  Ints all(kRanks), swapped(kRanks);
  OK(MPI_Bcast(&word, sizeof word, MPI_BYTE, 2, world));
  REQUIRE(word == 2);
  OK(MPI_Gather(&next, 1, MPI_INT, all.data(), 1, MPI_INT, 1, world));
  REQUIRE(all == (rank == 1 ? Ints{1, 2, 0} : Ints(kRanks)));
  OK(MPI_Scatter(all.data(), 1, MPI_INT, &word, 1, MPI_INT, 1, world));
  REQUIRE(word == next);
  all[rank] = 5 + rank;
  OK(MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all.data(), 1, MPI_INT, world));
  REQUIRE(all == Ints{5, 6, 7});
  all = {rank, 10 + rank, 20 + rank};
  OK(MPI_Alltoall(all.data(), 1, MPI_INT, swapped.data(), 1, MPI_INT, world));
  REQUIRE(swapped == Ints{10 * rank, 10 * rank + 1, 10 * rank + 2});
}

// Rank r has r words.
void uneven_pieces() {
  const int counts[] = {0, 1, 2}, offsets[] = {0, 3, 0}, own[] = {10 * rank, 10 * rank + 1};
  const Ints together = {20, 21, -1, 10};
  Ints all(4, -1), back(2, -1);
  OK(MPI_Gatherv(own, rank, MPI_INT, all.data(), counts, offsets, MPI_INT, 0, world));
  REQUIRE(rank != 0 || all == together);
  OK(MPI_Scatterv(all.data(), counts, offsets, MPI_INT, back.data(), rank, MPI_INT, 0, world));
  REQUIRE(back == Ints{rank > 0 ? own[0] : -1, rank > 1 ? own[1] : -1});
  OK(MPI_Allgatherv(own, rank, MPI_INT, all.data(), counts, offsets, MPI_INT, world));
  REQUIRE(all == together);
  const int to_each[] = {rank, rank, rank}, from_the_start[] = {0, 0, 0};
  all.assign(4, -1);
  OK(MPI_Alltoallv(own, to_each, from_the_start, MPI_INT, all.data(), counts, offsets, MPI_INT,
                   world));
  REQUIRE(all == together);
}

void messages() {
  int got[4] = {}, count;
  MPI_Status status;
  OK(MPI_Sendrecv(&rank, 1, MPI_INT, next, 7, got, 4, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, world,
                  &status));
  OK(MPI_Get_count(&status, MPI_INT, &count));
  REQUIRE(got[0] == previous && count == 1 && status.MPI_SOURCE == previous && status.MPI_TAG == 7);
  OK(MPI_Barrier(world));
  int baton = 1;
  OK(MPI_Recv(&baton, 1, MPI_INT, rank > 0 ? previous : MPI_PROC_NULL, 0, world,
              MPI_STATUS_IGNORE));
  baton *= 2;
  OK(MPI_Send(&baton, 1, MPI_INT, next > 0 ? next : MPI_PROC_NULL, 0, world));
  REQUIRE(baton == 2 << rank);
  OK(MPI_Sendrecv_replace(&baton, 1, MPI_INT, previous, 1, next, 1, world, MPI_STATUS_IGNORE));
  REQUIRE(baton == 2 << next);
}

// Messages with one tag keep their order, and one with another tag may pass them.
void requests() {
  const int words[] = {1, 2, 3}, tags[] = {5, 5, 6};
  Ints got(3);
  MPI_Request sends[3], receives[3];
  for (int i : {2, 0, 1})
    OK(MPI_Irecv(&got[i], 1, MPI_INT, previous, tags[i], world, &receives[i]));
  for (int i : {0, 1, 2}) OK(MPI_Isend(&words[i], 1, MPI_INT, next, tags[i], world, &sends[i]));
  int index, done = 0;
  OK(MPI_Waitany(3, receives, &index, MPI_STATUS_IGNORE));
  REQUIRE(got[index] == words[index] && receives[index] == MPI_REQUEST_NULL);
  while (!done) OK(MPI_Test(&receives[0], &done, MPI_STATUS_IGNORE));
  for (done = 0; !done;) OK(MPI_Testall(3, receives, &done, MPI_STATUSES_IGNORE));
  OK(MPI_Waitall(3, sends, MPI_STATUSES_IGNORE));
  OK(MPI_Waitany(3, sends, &index, MPI_STATUS_IGNORE));
  REQUIRE(got == Ints{1, 2, 3} && index == MPI_UNDEFINED);
}

Ints members_of(MPI_Comm comm) {
  int size;
  OK(MPI_Comm_size(comm, &size));
  Ints members(size);
  OK(MPI_Allgather(&rank, 1, MPI_INT, members.data(), 1, MPI_INT, comm));
  return members;
}

void communicators() {
  MPI_Comm part, node, copy;
  OK(MPI_Comm_split(world, rank % 2, -rank, &part));
  OK(MPI_Comm_dup(part, &copy));
  REQUIRE(members_of(copy) == (rank == 1 ? Ints{1} : Ints{2, 0}));
  OK(MPI_Comm_free(&part));
  REQUIRE(part == MPI_COMM_NULL);
  OK(MPI_Comm_split(world, rank == 0 ? MPI_UNDEFINED : 4, 0, &part));
  REQUIRE(rank == 0 ? part == MPI_COMM_NULL : members_of(part) == Ints{1, 2});
  MPI_Info hints;
  OK(MPI_Info_create(&hints));
  OK(MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, hints, &node));
  OK(MPI_Info_free(&hints));
  OK(MPI_Comm_set_errhandler(node, MPI_ERRORS_RETURN));
  REQUIRE(members_of(node) == Ints{0, 1, 2} && members_of(MPI_COMM_SELF) == Ints{rank});
}

int main(int argc, char** argv) {
  int flag, provided, bytes;
  OK(MPI_Initialized(&flag));
  REQUIRE(!flag);
  OK(MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided));
  OK(MPI_Comm_rank(world, &rank));
  OK(MPI_Type_size(MPI_DOUBLE_INT, &bytes));
  REQUIRE(provided >= MPI_THREAD_FUNNELED && bytes == 12);
  next = (rank + 1) % kRanks, previous = (rank + kRanks - 1) % kRanks;
  const double start = MPI_Wtime();
  for (auto part : {reductions, even_pieces, uneven_pieces, messages, requests, communicators})
    part();
  REQUIRE(MPI_Wtime() > start);
  OK(MPI_Finalize());
  OK(MPI_Finalized(&flag));
  REQUIRE(flag);
  return verdict();
}
