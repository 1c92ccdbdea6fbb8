// Asynchronous copies into shared memory.
#pragma once

#include "cuco_emulator.h"

CUCO_INLINE void __pipeline_memcpy_async(void* to, const void* from, size_t bytes,
                                         size_t zeros = 0) {
  cuco::emu::start_copy(to, from, bytes, zeros);
}

CUCO_INLINE void __pipeline_commit() { cuco::emu::commit_copies(); }

// NVIDIA's leaves at most eight batches unfinished.
CUCO_INLINE void __pipeline_wait_prior(size_t batches) {
  cuco::emu::finish_copies(batches < 8 ? batches : 8);
}
