// What a run comes to.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "bench/load.h"

namespace bench {

struct Figures {
  double per_second = 0;
  double p50_us = 0;
  double p99_us = 0;
};

inline Tally RequireSuccess(Tally tally) {
  if (!tally.failure.empty()) throw std::runtime_error("a call failed: " + tally.failure);
  return tally;
}

// Of the calls that succeeded.
inline Figures FiguresOf(const Tally& tally) {
  const double seconds = static_cast<double>(tally.ended - tally.began) / 1e9;
  return {static_cast<double>(tally.values() + tally.reads) / seconds,
          tally.latencies.Percentile(50), tally.latencies.Percentile(99)};
}

template <typename Run>
double Median(std::vector<Run> runs, double Run::* figure) {
  std::ranges::sort(runs, {}, figure);
  return (runs[(runs.size() - 1) / 2].*figure + runs[runs.size() / 2].*figure) / 2;
}

inline Figures Medians(const std::vector<Figures>& runs) {
  return {Median(runs, &Figures::per_second), Median(runs, &Figures::p50_us),
          Median(runs, &Figures::p99_us)};
}

}  // namespace bench
