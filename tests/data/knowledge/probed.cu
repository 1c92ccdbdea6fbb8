// The driver, for the emulator, with the probes that the test puts into the cards' examples.
// Usage: probed DROPPED [SCENE...], where DROPPED numbers a wait to leave out, or is -1.
#include <cstdio>
#include <cstdlib>

int dropped;
int has_run[256];

// Relaxed, so that it orders nothing in the examples.
void ran(int function) {
  if (__atomic_load_n(&has_run[function], __ATOMIC_RELAXED)) return;
  __atomic_store_n(&has_run[function], 1, __ATOMIC_RELAXED);
  printf("<%d>", function);
}

#define main driver_main
#include "driver.cu"
#undef main

int main(int argc, char** argv) {
  dropped = atoi(argv[1]);
  return driver_main(argc - 1, argv + 1);
}
