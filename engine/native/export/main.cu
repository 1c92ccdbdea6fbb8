// Runs the seed and then the candidate on the same inputs, times their steps, and compares their
// outputs. Arguments are NAME=VALUE: ranks, steps, one_gpu, or a number of the shape.
#include <chrono>
#include <cmath>
#include <cstdlib>

#include "memory.h"
#include "ranks.h"
#include "settings.h"

// The Makefile gives each source's CUCO_WORKLOAD one of these names.
extern "C" cuco::Program* create_seed(cuco::Context&);
extern "C" cuco::Program* create_candidate(cuco::Context&);

namespace {

constexpr int kWarmUpSteps = 3;

struct Rank {
  ranks::Place place;
  ncclComm_t comm;
  cudaStream_t stream;
};

struct Run {
  std::vector<double> ms;  // of the slowest rank in each step, shortest first
  Outputs outputs;         // of the last step

  double median() const { return ms[ms.size() / 2]; }
};

Rank join(const ranks::Place& place, bool one_gpu) {
  int gpus = 0;
  CUCO_CHECK(cudaGetDeviceCount(&gpus));
  if (!one_gpu && place.on_host >= gpus) {
    throw std::runtime_error("it has no GPU of its own; `make run-shared` needs only one");
  }
  CUCO_CHECK(cudaSetDevice(one_gpu ? 0 : place.on_host));
  ncclUniqueId id;
  if (place.rank == 0) CUCO_CHECK(ncclGetUniqueId(&id));
  ranks::broadcast(place, &id, sizeof id);
  Rank rank{place};
  CUCO_CHECK(ncclCommInitRank(&rank.comm, place.ranks, id, place.rank));
  CUCO_CHECK(cudaStreamCreateWithFlags(&rank.stream, cudaStreamNonBlocking));
  return rank;
}

double time_step(const Rank& rank, cuco::Program& program) {
  CUCO_CHECK(cudaStreamSynchronize(rank.stream));
  ranks::barrier(rank.place);
  const auto start = std::chrono::steady_clock::now();
  program.step(rank.stream);
  CUCO_CHECK(cudaGetLastError());
  CUCO_CHECK(cudaStreamSynchronize(rank.stream));
  const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
  return ranks::largest(rank.place, took.count());
}

Run run(const Rank& rank, cuco::Program* (*create)(cuco::Context&), const Numbers& shape,
        int steps) {
  Memory memory(rank.place.rank, rank.place.ranks, rank.comm, shape);
  cuco::Program* program = create(memory);  // an exception must not run its collective destructor
  CUCO_CHECK(cudaDeviceSynchronize());
  ranks::barrier(rank.place);
  Run result;
  for (int step = 0; step < kWarmUpSteps + steps; ++step) {
    memory.prepare(step, rank.stream);
    const double ms = time_step(rank, *program);
    if (step >= kWarmUpSteps) result.ms.push_back(ms);
  }
  std::sort(result.ms.begin(), result.ms.end());
  result.outputs = memory.outputs();
  CUCO_CHECK(cudaDeviceSynchronize());
  ranks::barrier(rank.place);
  delete program;
  memory.release();
  ranks::barrier(rank.place);
  return result;
}

// An element may be off by tolerance * (its size + the output's root mean square).
size_t count_wrong(const std::vector<double>& got, const std::vector<double>& wanted,
                   double tolerance) {
  if (got.size() != wanted.size()) return std::max(got.size(), wanted.size());
  double squares = 0;
  for (double value : wanted) squares += value * value;
  const double typical = std::sqrt(squares / wanted.size());
  size_t wrong = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    wrong += !(std::abs(got[i] - wanted[i]) <= tolerance * (std::abs(wanted[i]) + typical));
  }
  return wrong;
}

bool agree(const Rank& rank, Outputs& got, const Outputs& wanted) {
  bool differs = false;
  for (const auto& [name, values] : wanted) {
    const double tolerance = kTolerances.contains(name) ? kTolerances.at(name) : 0;
    if (const size_t wrong = count_wrong(got[name], values, tolerance)) {
      printf("rank %d: %zu of %zu elements of '%s' differ from the seed's\n", rank.place.rank,
             wrong, values.size(), name.c_str());
      differs = true;
    }
  }
  return ranks::largest(rank.place, differs) == 0;
}

void print(const Run& seed, const Run& candidate, bool agrees) {
  for (const auto& [name, each] : {std::pair{"seed", &seed}, {"candidate", &candidate}}) {
    printf("%-9s  %.3f ms  (median of %zu steps, from %.3f to %.3f)\n", name, each->median(),
           each->ms.size(), each->ms.front(), each->ms.back());
  }
  const char* link = getenv("CUCO_LOOPBACK_LINK");
  if (link != nullptr && std::string(link) == "pcie") {
    puts("The seed's host calls bypass the pcie link, so the two times cannot be compared.");
  } else {
    printf("speed-up   %.2fx\n", seed.median() / candidate.median());
  }
  printf("Verification: %s\n", agrees ? "PASS" : "FAIL");
}

void read_argument(const std::string& text, Numbers& options, Numbers& shape) {
  const size_t equals = text.find('=');
  const std::string name = text.substr(0, equals);
  Numbers& table = shape.contains(name) ? shape : options;
  const char* value = equals == std::string::npos ? "" : text.c_str() + equals + 1;
  char* end;
  const double number = strtod(value, &end);
  const bool is_count = &table == &options && name != "one_gpu";
  if (table.contains(name) && end != value && *end == 0 && (!is_count || number >= 1)) {
    table[name] = number;
    return;
  }
  fprintf(stderr, "cannot use '%s'. Write NAME=VALUE, as in:", text.c_str());
  for (const Numbers* each : {&options, &shape}) {
    for (const auto& [known, usual] : *each) fprintf(stderr, " %s=%g", known.c_str(), usual);
  }
  fprintf(stderr, "\n");
  ranks::leave(2);
}

}  // namespace

int main(int count, char** arguments) {
  Numbers options = {{"ranks", kRanks}, {"steps", 21}, {"one_gpu", 0}}, shape = kShape;
  for (int i = 1; i < count; ++i) read_argument(arguments[i], options, shape);
  ranks::leave(ranks::run(options.at("ranks"), [&](const ranks::Place& place) {
    try {
      const Rank rank = join(place, options.at("one_gpu") != 0);
      const Run seed = run(rank, create_seed, shape, options.at("steps"));
      Run candidate = run(rank, create_candidate, shape, options.at("steps"));
      const bool agrees = agree(rank, candidate.outputs, seed.outputs);
      if (place.rank == 0) print(seed, candidate, agrees);
      return agrees ? 0 : 1;
    } catch (const std::exception& error) {
      fprintf(stderr, "rank %d: %s\n", place.rank, error.what());
      ranks::leave(1);
    }
  }));
}
