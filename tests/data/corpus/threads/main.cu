// Every corrected twin in one executable, so that NCCL's headers are compiled once.
// The test writes twins.h, which puts each program in a namespace and lists them in kTwins.
#include <nccl.h>

#include <cstdlib>
#include <map>
#include <string>

// The loopback plugin is made for the harness, which exits with its communicators open.
#define ncclCommDestroy(comm) ncclSuccess

#include "corpus.h"
#include "twins.h"

int main(int argc, char** argv) {
  if (argc != 3 || !kTwins.contains(argv[1])) {
    fprintf(stderr, "usage: twins NAME RANKS\n");
    return 2;
  }
  _exit(threads::run(kTwins.at(argv[1]), atoi(argv[2])));  // NCCL's threads are still running
}
