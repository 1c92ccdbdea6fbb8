// The report: one line of JSON for each thing found, written at once so that a crash loses none.
#pragma once

#include <sstream>
#include <string>
#include <vector>

namespace cuco::emu {

struct Finding {
  const char* kind;
  std::string message;
  std::vector<const void*> sites;  // the most telling one first
  std::vector<int> ranks;
};

void open_report(const char* path);
void write_report(const std::string& json);

// The run goes on, until there are more findings than anyone would read.
void report(const Finding& finding);
[[noreturn]] void stop(const Finding& finding);
// At the line that the running thread or host last called from.
[[noreturn]] void stop(const char* kind, const std::string& message);
// Allocates nothing, so a signal handler may call it. `message` needs no escaping.
[[noreturn]] void stop_at_once(const char* kind, const char* message, const void* site);
[[noreturn]] void end_run();

// Calls `stopping`. Composing a message in line would slow a function that runs for every access.
template <typename Stopping>
[[noreturn, gnu::noinline, gnu::cold]] void stop_out_of_line(Stopping stopping) {
  stopping();
  __builtin_unreachable();
}

// Stands for "line 12" in a message, until the engine has looked the address up.
std::string line_of(const void* site);
std::string quoted(const std::string& text);

template <typename... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

}  // namespace cuco::emu
