// Runs a program's ranks under one schedule. Arguments are name=value; see options.h.
#include <sys/resource.h>

#include <cstring>

#include "findings.h"
#include "host.h"
#include "library.h"
#include "options.h"
#include "process.h"
#include "scheduler.h"
#include "trace.h"
#include "transfer.h"
#include "workload.h"

using namespace cuco::emu;

namespace {

void set_option(const std::string& name, const char* value) {
  if (name == "report") open_report(value);
  if (name == "library") options.library = value;
  if (name == "ranks") options.ranks = atoi(value);
  if (name == "ranks_per_node") options.ranks_per_node = atoi(value);
  if (name == "seed") options.seed = strtoull(value, nullptr, 10);
  if (name == "schedule") options.schedule = atoi(value);
  if (name == "seconds") options.seconds = atof(value);
  if (name == "megabytes") options.megabytes = atol(value);
  if (name == "steps") options.steps = atoi(value);
  if (name == "key") options.key = strtoull(value, nullptr, 10);
  if (name == "tensors") options.tensors = value;
  if (name == "primed") options.primed = atoi(value);
  if (name == "traced") options.traced = atoi(value);
  if (name == "shape_only") options.shape_only = atoi(value);
  if (name == "argument") options.arguments.push_back(value);
  if (name.starts_with("shape.")) options.shape[name.substr(6)] = atof(value);
}

void run_main() {
  std::vector<char*> arguments = {strdup("program")};
  for (const std::string& each : options.arguments) arguments.push_back(strdup(each.c_str()));
  arguments.push_back(nullptr);
  const auto program = reinterpret_cast<int (*)(int, char**)>(load_program("main"));
  trace::recording = options.traced;
  const int status = program(arguments.size() - 1, arguments.data());
  current->site = nullptr;
  exit_rank(status);
}

}  // namespace

int main(int count, char** arguments) {
  for (int i = 1; i < count; ++i) {
    const char* equals = strchr(arguments[i], '=');
    if (equals != nullptr) set_option(std::string(arguments[i], equals - arguments[i]), equals + 1);
  }
  // A program that prints without end must not fill the disk.
  const rlimit no_core{0, 0}, file_size{1 << 30, 1 << 30};
  setrlimit(RLIMIT_CORE, &no_core);
  setrlimit(RLIMIT_FSIZE, &file_size);
  setvbuf(stdout, nullptr, _IOLBF, 0);
  start_watchdog();
  std::vector<Host*> hosts;
  for (int rank = 0; rank < options.ranks; ++rank) {
    hosts.push_back(new Host(rank, options.steps > 0 ? run_workload : run_main));
  }
  run_everyone();
  report_deadlock();
  if (options.steps > 0) {
    conclude_workload();
  } else if (options.traced) {
    write_report(trace::as_json());
  } else {
    Knowledge known;
    for (const Host* host : hosts) known = join(known, host->known);
    check_landed(0, known, "when the program ends");
  }
  end_run();
}
