// A worker: runs one program on the referee's orders, and never judges it.
//
//   harness REPLY_FD MEMORY_FD shared|separate RANKS...
//   harness REPLY_FD MEMORY_FD one RANK DEVICE FIRST_ON_HOST COUNT_ON_HOST GATE_FD RANKS...
//
// It starts a world for each rank count and replies "ready". No candidate code has run by then.
// In the second form it holds one rank, and its replies tell of that rank alone. For each of its
// worlds it first reads "join BYTE...", with the bytes that rank 0 has given as its "address".
// Orders are lines on standard input:
//
//   load PATH                             -> loaded
//   open ID RANKS DEPTH [NAME VALUE]...   -> opened
//   run ID DELAY_MICROSECONDS KEY...      -> stopped, collected
//   record ID KEY                         -> stopped, collected, spans of each rank and the link
//   inputs ID KEY                         -> inputs
//   close ID                              -> closed
#include <dlfcn.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <sstream>

#include "instance.h"

namespace cuco::harness {
namespace {

class Worker {
 public:
  // The words are those after the mode.
  void start_worlds(const std::string& mode, std::istream& words) {
    Seat seat{};
    if (mode == "one") {
      words >> seat.rank >> seat.device >> seat.first_on_host >> seat.count_on_host >> seat.gate_fd;
    }
    for (int ranks; words >> ranks;) {
      if (mode != "one") {
        worlds_[ranks] = std::make_unique<World>(ranks, mode == "shared");
      } else if (seat.rank < ranks) {
        worlds_[ranks] = std::make_unique<World>(ranks, seat);
      }
    }
  }

  void obey(const std::string& line) {
    std::istringstream words(line);
    std::string order;
    words >> order >> std::ws;
    if (order == "load") return load(words);
    int id = 0;
    words >> id;
    if (order == "open") return open(id, words);
    if (order == "run") return run(id, words);
    if (order == "record") return instances_.at(id)->record(key_in(words));
    if (order == "inputs") return instances_.at(id)->publish_inputs(key_in(words));
    if (order == "close") return instances_.at(id).reset();
    fail("unknown order: " + order);
  }

 private:
  void load(std::istream& words) {
    std::string path;
    std::getline(words, path);
    // Local binding: a candidate's symbols cannot stand in for the clock or the runtime.
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) fail(dlerror());
    create_ = reinterpret_cast<Factory>(dlsym(library, "cuco_create"));
    if (create_ == nullptr) fail("the source has no CUCO_WORKLOAD(State, Schedule) line");
    reply("loaded");
  }

  void open(int id, std::istream& words) {
    int ranks = 0, depth = 0;
    words >> ranks >> depth;
    Shape shape;
    for (std::string name; words >> name;) words >> shape[name];
    instances_[id] = std::make_unique<Instance>(*worlds_.at(ranks), create_, shape, depth);
  }

  void run(int id, std::istream& words) {
    Round round;
    words >> round.delay_microseconds;
    for (uint64_t key; words >> key;) round.keys.push_back(key);
    instances_.at(id)->run(round);
  }

  static uint64_t key_in(std::istream& words) {
    uint64_t key = 0;
    words >> key;
    return key;
  }

  Factory create_ = nullptr;
  std::map<int, std::unique_ptr<World>> worlds_;
  std::map<int, std::unique_ptr<Instance>> instances_;
};

}  // namespace
}  // namespace cuco::harness

int main(int argc, char** argv) {
  using namespace cuco::harness;
  if (argc < 5) {
    std::cerr << "usage: harness REPLY_FD MEMORY_FD shared|separate|one ...\n";
    return 2;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // a dead engine must not leave the GPU taken
  setvbuf(stdout, nullptr, _IOLBF, 0);
  open_channel(std::stoi(argv[1]), std::stoi(argv[2]));
  Worker worker;
  try {
    std::stringstream words;
    for (int i = 4; i < argc; ++i) words << argv[i] << ' ';
    worker.start_worlds(argv[3], words);
    reply("ready");
    for (std::string line; std::getline(std::cin, line);) worker.obey(line);
  } catch (const std::exception& error) {
    fail(error.what());
  }
  _exit(0);  // the rank threads never end
}
