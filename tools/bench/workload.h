// The standard workloads and their targets.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string_view>

namespace bench {

// What runs in turn with a workload, with the same callers.
enum class Yardstick : std::uint8_t {
  kCeiling,
  kOneGroup,  // Synod itself, with all the callers in one group.
};

struct Workload {
  std::string_view name;
  std::uint64_t groups;
  std::size_t callers;  // Threads if blocking, otherwise values in flight.
  bool blocking;
  std::size_t value_bytes;

  // Ratios to the yardstick: of the median latency, at most, or of the values a second, at least.
  bool judged_by_latency;
  double target;
  double aim;
  Yardstick yardstick = Yardstick::kCeiling;
};

inline constexpr auto kWorkloads = std::to_array<Workload>({
    {"single", 1, 1, true, 100, true, 1.20, 1.00},
    {"threads", 1, 100, true, 100, false, 0.80, 1.00},
    {"async", 1, 100, false, 100, false, 0.80, 1.00},
    {"sharded", 100, 100, true, 100, false, 0.50, 0.80},
    {"pipelined", 1, 4096, false, 100, false, 0.55, 0.80},
    {"large", 20, 100, true, 100'000, false, 0.85, 0.95},
    {"many", 1'000, 10'000, false, 100, false, 0.60, 0.80, Yardstick::kOneGroup},
    {"swarm", 10'000, 10'000, false, 100, false, 0.15, 0.30, Yardstick::kOneGroup},
});

// The ratio of a workload's 99th percentile to the ceiling's, at most.
inline constexpr double kTailTarget = 4;

inline const Workload& WorkloadNamed(std::string_view name) {
  const auto* found = std::ranges::find(kWorkloads, name, &Workload::name);
  if (found == kWorkloads.end()) throw std::logic_error("there is no such workload");
  return *found;
}

}  // namespace bench
