// Checks made on the host. A program goes on after one fails, so that a run shows them all.
#pragma once

#include <atomic>
#include <cstdio>
#include <vector>

#define REQUIRE(...) require(__VA_ARGS__, __LINE__)
#define OK(...) REQUIRE((__VA_ARGS__) == 0)

// On a card, ranks are threads that share this.
static std::atomic<int> failures;

static void require(bool holds, int line) {
  if (!holds && failures++ < 40) printf("FAIL at line %d\n", line);
}

// The exit status.
static int verdict() {
  puts(failures == 0 ? "PASS" : "FAIL");
  fflush(stdout);
  return failures != 0;
}
