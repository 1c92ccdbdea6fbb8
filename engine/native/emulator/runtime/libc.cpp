// The C library, where ranks that share one process would otherwise notice it.
// The program is linked with --wrap for each __wrap_ function in this folder.
#include <getopt.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>

#include "findings.h"
#include "host.h"
#include "library.h"
#include "options.h"
#include "scheduler.h"

using namespace cuco::emu;

namespace {

random_data& rank_random() {
  static struct {
    random_data data;
    char state[128];
  } generators[kMostRanks];
  auto& own = generators[own_rank()];
  if (own.data.state == nullptr) initstate_r(1, own.state, sizeof own.state, &own.data);
  return own.data;
}

// A loop over the options waits for nobody, so ranks go through theirs one after another.
void take_over_option_parser() {
  static int parsing_rank = -1;
  if (std::exchange(parsing_rank, own_rank()) != own_rank()) optind = 0;
}

void refuse_heap_in_kernel(const void* from) {
  if (current_thread == nullptr) return;
  current->site = from;
  unsupported("allocation in a kernel");
}

// Time orders nothing, but a loop that sleeps is waiting for someone.
int doze() {
  park(current, "time to pass");
  return 0;
}

std::map<std::string, std::string> launcher_variables() {
  const std::string rank = text(own_rank()), local = text(own_rank() % ranks_per_node());
  const std::string size = text(rank_count()), local_size = text(ranks_per_node());
  return {{"OMPI_COMM_WORLD_RANK", rank},
          {"OMPI_COMM_WORLD_SIZE", size},
          {"OMPI_COMM_WORLD_LOCAL_RANK", local},
          {"OMPI_COMM_WORLD_LOCAL_SIZE", local_size},
          {"LOCAL_RANK", local},
          {"WORLD_SIZE", size},
          {"RANK", rank}};
}

}  // namespace

extern "C" {

void __wrap_exit(int status) { CUCO_ENTER(), exit_rank(status); }
void __wrap__exit(int status) { CUCO_ENTER(), exit_rank(status); }
void __wrap_abort() { CUCO_ENTER(), stop("crash", "the program aborts"); }

void __wrap___assert_fail(const char* condition, const char*, unsigned, const char*) {
  CUCO_ENTER();
  stop("crash", text("an assertion fails: ", condition));
}

int __wrap_rand() {
  int32_t value;
  random_r(&rank_random(), &value);
  return value;
}

void __wrap_srand(unsigned seed) { srandom_r(seed, &rank_random()); }

long __wrap_random() { return __wrap_rand(); }
void __wrap_srandom(unsigned seed) { __wrap_srand(seed); }

int __wrap_getopt(int count, char* const* words, const char* letters) {
  return take_over_option_parser(), getopt(count, words, letters);
}

int __wrap_getopt_long(int count, char* const* words, const char* letters, const option* names,
                       int* index) {
  return take_over_option_parser(), getopt_long(count, words, letters, names, index);
}

void* __wrap_malloc(size_t bytes) {
  return refuse_heap_in_kernel(__builtin_return_address(0)), malloc(bytes);
}

// These two are new and new[].
void* __wrap__Znwm(size_t bytes) {
  return refuse_heap_in_kernel(__builtin_return_address(0)), operator new(bytes);
}

void* __wrap__Znam(size_t bytes) {
  return refuse_heap_in_kernel(__builtin_return_address(0)), operator new[](bytes);
}

// A program that seeds from the clock must still do the same in every run.
time_t __wrap_time(time_t* copy) {
  const time_t now = 1'700'000'000 + options.seed + cycles() / 1'000'000'000;
  return copy ? *copy = now : now;
}

int __wrap_sleep(unsigned) { return CUCO_ENTER(), doze(); }
int __wrap_usleep(unsigned) { return CUCO_ENTER(), doze(); }
int __wrap_nanosleep(const timespec*, timespec*) { return CUCO_ENTER(), doze(); }
int __wrap_sched_yield() { return CUCO_ENTER(), doze(); }

int __wrap_gethostname(char* name, size_t size) {
  snprintf(name, size, "node%d", own_rank() / ranks_per_node());
  return 0;
}

const char* __wrap_getenv(const char* name) {
  static std::map<std::string, std::string> variables[kMostRanks];
  auto& own = variables[own_rank()];
  if (own.empty()) own = launcher_variables();
  return own.contains(name) ? own[name].c_str() : getenv(name);
}

void __wrap_fork() { CUCO_ENTER(), unsupported("fork"); }

// Programs are compiled with this name for pthread_create.
void cuco_start_thread() { CUCO_ENTER(), unsupported("a second host thread"); }

// How std::thread starts one.
void __wrap__ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE() {
  CUCO_ENTER(), unsupported("a second host thread");
}

}  // extern "C"
