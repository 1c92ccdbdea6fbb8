#include "math/sizes.h"

int blocks_for(int count) {
  const int new = count + THREADS - 1; /* a name that only C allows */
  return new / THREADS;
}
