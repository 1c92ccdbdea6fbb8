// A barrier of the program's own exists only if its requirement is on the communicator's list.
//
// covers: barrier-handle, requirements
// finding: misuse
#include "corpus.h"

__global__ void exchange(Round r, ncclLsaBarrierHandle handle, ncclDevResourceHandle buffer) {
  const ncclCoopCta cta;
  ncclLsaBarrierSession<ncclCoopCta> barrier(cta, r.comm, r.world, handle, 0);  // reported
  const int i = threadIdx.x;
  static_cast<int*>(ncclGetResourceBufferLsaPointer(r.comm, buffer, r.next))[i] = r.mine(i);
  barrier.sync(cta, cuda::memory_order_acq_rel);
  r.expect(static_cast<int*>(ncclGetResourceBufferLocalPointer(r.comm, buffer))[i] == r.theirs(i));
}

int main() {
  Job job;
  ncclLsaBarrierHandle barrier;
  ncclDevResourceHandle buffer;
  ncclDevResourceRequirements for_barrier = {}, for_buffer = {};
  CHECK(ncclLsaBarrierCreateRequirement(ncclTeamLsa(job.comm), 1, &barrier, &for_barrier));
  for_buffer.bufferSize = kBytes;
  for_buffer.bufferAlign = sizeof(int);
  for_buffer.outBufferHandle = &buffer;
  if (!kFault) for_buffer.next = &for_barrier;
  ncclDevCommRequirements needs = lsa_needs(0);
  needs.resourceRequirementsList = &for_buffer;
  CHECK(ncclDevCommCreate(job.comm, &needs, &job.round.comm));
  while (job.next_round()) exchange<<<1, kWords, 0, job.stream>>>(job.round, barrier, buffer);
  return job.finish();
}
