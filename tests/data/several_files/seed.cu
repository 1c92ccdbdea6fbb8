#include <math/scale.h>

#include <cstdlib>
#include <cstring>

#include "cuco.h"

static_assert(FACTOR == 3 && THREADS == 32);

struct State {
  explicit State(cuco::Context& context) : count(context.shape("count")) {
    const char* told = getenv("SEVERAL_FILES");
    if (!told || strcmp(told, GREETING) != 0) throw std::runtime_error("no SEVERAL_FILES");
    x = context.input<float>("x", count, cuco::normal(1));
    scaled = context.scratch<float>(count);
    y = context.output<float>("y", count * context.ranks);
  }

  const int count;
  const float* x;
  float *scaled, *y;
};

// EVOLVE-BLOCK-START schedule
struct Schedule {
  Schedule(cuco::Context& context, State& state) : s(state), comm(context.comm) {}

  void step(cudaStream_t stream) {
    scale(s.x, s.scaled, s.count, stream);
    CUCO_CHECK(ncclAllGather(s.scaled, s.y, s.count, ncclFloat, comm, stream));
  }

  State& s;
  const ncclComm_t comm;
};
// EVOLVE-BLOCK-END

CUCO_WORKLOAD(State, Schedule)
