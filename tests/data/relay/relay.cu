// The last rank copies some rows. Then it tells the first, by the way that the shape names.
#include <nccl_device.h>

#include "cuco.h"

enum class Way { none, flag, lsa_barrier, gin, hybrid, one_sided, nccl, nccl_window };

constexpr int kRows = 64;
constexpr int kThreads = 128;

struct State {
  explicit State(cuco::Context& context)
      : width(context.shape("width")),
        in(context.input<float>("in", kRows * width, cuco::normal(1))),
        out(context.output<float>("out", kRows * width)),
        mail(context.buffer(2, width * sizeof(float))) {}

  const int width;
  const float* in;
  float* out;
  cuco::Buffer mail;  // a row to receive, and one to send
};

// EVOLVE-BLOCK-START schedule
__global__ void copy_rows(const float* in, float* out, int width) {
  const int column = blockIdx.y * kThreads + threadIdx.x;
  if (column < width) out[blockIdx.x * width + column] = in[blockIdx.x * width + column];
}

__global__ void tell(ncclDevComm comm, Way way, ncclWindow_t mail, size_t bytes, uint64_t round) {
  const ncclCoopCta cta;
  const bool sends = comm.rank == comm.nRanks - 1, receives = comm.rank == 0;
  if (way == Way::flag) {
    cuda::atomic_ref<uint64_t> flag(*static_cast<uint64_t*>(ncclGetPeerPointer(mail, 0, 0)));
    if (sends) flag.store(round, cuda::memory_order_release);
    while (receives && flag.load(cuda::memory_order_acquire) != round) {
    }
  } else if (way == Way::lsa_barrier) {
    ncclLsaBarrierSession<ncclCoopCta> barrier(cta, comm, ncclTeamTagLsa(), 0);
    barrier.sync(cta, cuda::memory_order_acq_rel);
  } else if (way == Way::hybrid) {
    ncclBarrierSession<ncclCoopCta> barrier(cta, ncclTeamTagWorld(), ncclGin(comm, 0), 0);
    barrier.sync(cta, cuda::memory_order_acq_rel, ncclGinFenceLevel::Relaxed);
  } else if (way == Way::gin) {
    const ncclGin gin(comm, 0);
    if (sends) gin.put(ncclTeamWorld(comm), 0, mail, 0, mail, bytes, bytes, ncclGin_SignalInc{0});
    if (receives) gin.waitSignal(cta, 0, round);
  }
}

class Schedule {
 public:
  Schedule(cuco::Context& context, State& state)
      : s(state), comm(context.comm), last(context.ranks - 1), way(Way(context.shape("way"))) {
    if (way != Way::nccl) {
      CUCO_CHECK(ncclCommWindowRegister(comm, s.mail.data, s.mail.bytes(), &mail,
                                        NCCL_WIN_COLL_SYMMETRIC));
    }
    ncclDevCommRequirements needs = NCCL_DEV_COMM_REQUIREMENTS_INITIALIZER;
    needs.lsaBarrierCount = needs.barrierCount = needs.ginSignalCount = 1;
    needs.ginConnectionType = NCCL_GIN_CONNECTION_FULL;
    CUCO_CHECK(ncclDevCommCreate(comm, &needs, &device));
  }

  void step(cudaStream_t stream) {
    const dim3 grid(kRows, (s.width + kThreads - 1) / kThreads);
    if (device.rank == last) copy_rows<<<grid, kThreads, 0, stream>>>(s.in, s.out, s.width);
    if (way < Way::one_sided) {
      tell<<<1, 1, 0, stream>>>(device, way, mail, s.mail.row_bytes, ++round);
    } else if (device.rank == last) {
      send(stream);
    } else if (device.rank == 0) {
      receive(stream);
    }
  }

 private:
  void send(cudaStream_t stream) {
    const size_t bytes = s.mail.row_bytes;
    CUCO_CHECK(way == Way::one_sided ? ncclPutSignal(s.mail.row(1), bytes, ncclChar, 0, mail, 0, 0,
                                                     0, 0, comm, stream)
                                     : ncclSend(s.mail.row(1), bytes, ncclChar, 0, comm, stream));
  }

  void receive(cudaStream_t stream) {
    ncclWaitSignalDesc_t sender = {.opCnt = 1, .peer = last};
    CUCO_CHECK(way == Way::one_sided
                   ? ncclWaitSignal(1, &sender, comm, stream)
                   : ncclRecv(s.mail.row(0), s.mail.row_bytes, ncclChar, last, comm, stream));
  }

  State& s;
  const ncclComm_t comm;
  const int last;
  const Way way;
  ncclWindow_t mail = nullptr;
  ncclDevComm device;
  uint64_t round = 0;
};
// EVOLVE-BLOCK-END

CUCO_WORKLOAD(State, Schedule)
