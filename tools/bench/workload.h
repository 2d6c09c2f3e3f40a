// The standard workloads and their targets.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string_view>

namespace bench {

struct Workload {
  std::string_view name;
  std::uint64_t groups;
  std::size_t callers;  // Threads if blocking, otherwise values in flight.
  bool blocking;
  std::size_t value_bytes;

  // Ratios to the ceiling: of the median latency, at most, or of the values a second, at least.
  bool judged_by_latency;
  double target;
  double aim;
};

inline constexpr auto kWorkloads = std::to_array<Workload>({
    {"single", 1, 1, true, 100, true, 1.30, 1.00},
    {"threads", 1, 100, true, 100, false, 0.70, 0.90},
    {"sharded", 100, 100, true, 100, false, 0.40, 0.70},
    {"pipelined", 1, 4096, false, 100, false, 0.30, 0.60},
    {"large", 20, 100, true, 100'000, false, 0.65, 0.85},
});

// The ratio of any workload's 99th percentile to the ceiling's, at most.
inline constexpr double kTailTarget = 4;

inline const Workload& WorkloadNamed(std::string_view name) {
  const auto* found = std::ranges::find(kWorkloads, name, &Workload::name);
  if (found == kWorkloads.end()) throw std::logic_error("there is no such workload");
  return *found;
}

}  // namespace bench
