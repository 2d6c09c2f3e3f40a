// The scenario that runs a workload on Synod and on the ceiling in turn.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "bench/workload.h"

namespace bench {

struct Settings {
  std::filesystem::path directory;
  int seconds = 0;
  int runs = 0;
};

struct Figures {
  double per_second = 0;
  double p50_us = 0;
  double p99_us = 0;
};

struct Comparison {
  Workload workload;
  std::vector<Figures> synod_runs{};
  std::vector<Figures> ceiling_runs{};
  std::uint64_t verified_values = 0;  // Acknowledged, and found on every replica.
};

// Tells of its progress on standard error. Throws if a proposal fails or a replica differs.
Comparison CompareThroughput(const Workload& workload, const Settings& settings);

}  // namespace bench
