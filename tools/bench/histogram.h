// Latencies, to within 1%.
#pragma once

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdint>
#include <numeric>
#include <vector>

namespace bench {

// Each power of two of nanoseconds has 64 buckets.
struct Histogram {
  static constexpr int kBits = 6;

  std::vector<std::uint64_t> counts;

  void Add(std::chrono::nanoseconds latency) {
    const auto nanoseconds = static_cast<std::uint64_t>(latency.count());
    const int shift = std::max(static_cast<int>(std::bit_width(nanoseconds)) - kBits - 1, 0);
    const std::size_t bucket = (static_cast<std::size_t>(shift) << kBits) + (nanoseconds >> shift);
    if (bucket >= counts.size()) counts.resize(bucket + 1);
    ++counts[bucket];
  }

  void Merge(const Histogram& other) {
    counts.resize(std::max(counts.size(), other.counts.size()));
    for (std::size_t i = 0; i < other.counts.size(); ++i) counts[i] += other.counts[i];
  }

  std::uint64_t total() const { return std::reduce(counts.begin(), counts.end()); }

  // In microseconds. Zero if there are no samples.
  double Percentile(unsigned percent) const {
    std::uint64_t rank = std::min(total() * percent / 100, total() - 1);
    for (std::size_t bucket = 0; bucket < counts.size(); rank -= counts[bucket++]) {
      if (rank >= counts[bucket]) continue;
      const std::size_t shift = std::max<std::size_t>(bucket >> kBits, 1) - 1;
      const std::uint64_t low = (bucket - (shift << kBits)) << shift;
      const std::uint64_t middle = low + (std::uint64_t{1} << shift) / 2;
      return static_cast<double>(middle) / 1000;
    }
    return 0;
  }
};

}  // namespace bench
