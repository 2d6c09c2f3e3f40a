#include "bench/costs.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <stdexcept>
#include <string>
#include <string_view>

#include "bench/allocations.h"

namespace bench {
namespace {

std::size_t IndexOfMetric(std::string_view name) {
  const auto all = synod::ListMetrics();
  const auto found = std::ranges::find(all, name, &synod::Metric::name);
  if (found == all.end()) throw std::logic_error("there is no metric " + std::string(name));
  return found->index;
}

// Negative on failure.
int OpenTracePoint(const std::string& name) {
  perf_event_attr event{};
  event.type = PERF_TYPE_TRACEPOINT;
  event.size = sizeof event;
  event.inherit = 1;
  if (!(std::ifstream("/sys/kernel/tracing/events/" + name + "/id") >> event.config)) return -1;
  return static_cast<int>(syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC));
}

}  // namespace

TracePoints::TracePoints(std::initializer_list<const char*> names) {
  for (const char* name : names) descriptors_.push_back(OpenTracePoint(name));
}

TracePoints::~TracePoints() {
  for (const int descriptor : descriptors_) {
    if (descriptor >= 0) close(descriptor);
  }
}

double TracePoints::Count() const {
  double total = 0;
  for (const int descriptor : descriptors_) {
    std::uint64_t count = 0;
    if (descriptor < 0 || read(descriptor, &count, sizeof count) != sizeof count) return -1;
    total += static_cast<double>(count);
  }
  return total;
}

CostMeter::CostMeter()
    : loop_index_(IndexOfMetric("synod_loop_cpu_seconds_total")),
      instance_index_(IndexOfMetric("synod_batch_values")) {
  StartCountingAllocations();
}

void CostMeter::Record(const synod::Metric& metric, double value) {
  if (metric.index == loop_index_) loop_seconds_.fetch_add(value, std::memory_order_relaxed);
  if (metric.index == instance_index_) instances_.fetch_add(1, std::memory_order_relaxed);
}

Costs CostMeter::Read() const {
  return {.cpu_seconds = static_cast<double>(std::clock()) / CLOCKS_PER_SEC,
          .loop_seconds = loop_seconds_,
          .instances = static_cast<double>(instances_),
          .system_calls = system_calls_.Count(),
          .syncs = syncs_.Count(),
          .allocations = static_cast<double>(CountedAllocations())};
}

}  // namespace bench
