// The standard workloads and their targets.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace bench {

struct Workload {
  std::string_view name;
  std::uint64_t groups;
  std::size_t callers;  // Threads if blocking, otherwise values in flight.
  bool blocking;        // Only blocking callers can use several groups.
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

}  // namespace bench
