// What this run was asked to do.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace cuco::emu {

constexpr int kMostRanks = 8;

struct Options {
  std::string library;
  int ranks = 2;
  int ranks_per_node = 2;
  uint64_t seed = 0;
  int schedule = 0;
  double seconds = 20;  // of processor time
  long megabytes = 2048;
  std::vector<std::string> arguments;  // for a `main`

  // For a harnessed workload. With no steps, the library is a program with a `main`.
  int steps = 0;
  std::map<std::string, double> shape;
  uint64_t key = 0;
  std::string tensors;      // the file to write them to
  bool primed = false;      // every step gets the same inputs, as a probe of the limit needs
  bool traced = false;      // count the last step's work, or all of a main's, and check no races
  bool shape_only = false;  // end at the first tensor, by when a workload has vetted its shape
};

inline Options options;

}  // namespace cuco::emu
