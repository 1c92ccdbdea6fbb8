// Puts a recorded step into words. engine/evaluate/recording.py reads them.
#include <cxxabi.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

#include "channel.h"
#include "cuco.h"
#include "recorder.h"

namespace cuco::harness {
namespace {

constexpr size_t kLongestName = 200;

const char* symbol_of(const Work& work) {
  const char* symbol = nullptr;
  if (work.kernel_is_handle) {
    static void* const driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    void* get_name = driver ? dlsym(driver, "cuKernelGetName") : nullptr;
    if (get_name)
      reinterpret_cast<int (*)(const char**, const void*)>(get_name)(&symbol, work.kernel);
    return symbol;
  }
#if CUDART_VERSION >= 12030
  if (cudaFuncGetName(&symbol, work.kernel) != cudaSuccess) cudaGetLastError();
#endif
  return symbol;
}

std::string name_of(const Work& work) {
  const char* symbol = work.kernel ? symbol_of(work) : nullptr;
  if (symbol == nullptr) return work.name;
  char* demangled = abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr);
  const std::string name = demangled ? demangled : symbol;
  free(demangled);
  return name.substr(0, kLongestName);
}

template <typename T>
std::string field(const char* name, T value) {
  return ",\"" + std::string(name) + "\":" + std::to_string(value);
}

template <typename... T>
std::string list_field(const char* name, T... values) {
  return ",\"" + std::string(name) + "\":" + json_list({std::to_string(values)...});
}

std::string fields_of(const Work& work) {
  std::string text =
      "\"kind\":" + json_string(work.kind) + ",\"name\":" + json_string(name_of(work));
  text += field("bytes", work.bytes) + field("calls", work.calls);
  if (work.gemm[0] > 0)
    text += list_field("gemm", work.gemm[0], work.gemm[1], work.gemm[2], work.gemm[3]);
  return text + list_field("route", work.sender, work.receiver);
}

}  // namespace

std::string Recorder::report(const Origin& origin, Clock::time_point start,
                             cudaStream_t main) const {
  const auto on_host = [&](Clock::time_point time) {
    return std::chrono::duration<double, std::milli>(time - start).count();
  };
  const auto on_device = [&](cudaEvent_t event) {
    float since_origin = 0;
    CUCO_CHECK(cudaEventElapsedTime(&since_origin, origin.event, event));
    return on_host(origin.time) + since_origin;
  };
  std::vector<cudaStream_t> streams = {main};  // numbered in the order of their first use
  std::vector<std::string> items;
  for (const Span& span : spans_) {
    std::string item = "{" + fields_of(span.work);
    if (span.events != nullptr) {
      const size_t stream =
          std::find(streams.begin(), streams.end(), span.stream) - streams.begin();
      if (stream == streams.size()) streams.push_back(span.stream);
      item += field("stream", stream);
      item += list_field("device", on_device(span.events[0]), on_device(span.events[1]));
    }
    if (span.called != Clock::time_point{}) {
      item += list_field("host", on_host(span.called), on_host(span.returned));
    }
    items.push_back(item + "}");
  }
  return "\"spans\":" + json_list(items) + field("dropped", dropped_);
}

}  // namespace cuco::harness
