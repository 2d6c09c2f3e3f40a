// Where a node's measurements go. docs/monitoring.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "synod/export.h"

namespace synod {

enum class MetricKind : std::uint8_t {
  kCounter,       // A value is added to its total.
  kGauge,         // A value replaces the last. Each is recorded about once a second.
  kDistribution,  // A value is one sample.
};

enum class MetricUnit : std::uint8_t { kCount, kSeconds, kBytes };

// One series. None is per group or per peer. Series of one name differ only in `label_value`, and
// are neighbours in ListMetrics. The texts live as long as the program.
struct Metric {
  std::size_t index = 0;  // In ListMetrics. Unlike the names, it may differ between releases.
  MetricKind kind = MetricKind::kCounter;
  MetricUnit unit = MetricUnit::kCount;
  std::string_view name;  // By Prometheus's conventions, such as "synod_stage_seconds".
  std::string_view help;
  std::string_view label{};  // Empty if the name has only one series.
  std::string_view label_value{};
};

// Every series that a node records. Later releases may add some.
SYNOD_EXPORT std::span<const Metric> ListMetrics();

// Called from any thread, several at once, including those that run the protocol. It must return
// quickly, must not throw and must not call the node.
class SYNOD_EXPORT Metrics {
 public:
  virtual ~Metrics() = default;

  virtual void Record(const Metric& metric, double value) = 0;
};

}  // namespace synod
