// What a node's process spends, counted from inside it.
#pragma once

#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "synod/metrics.h"

namespace bench {

// Totals, or a difference of totals. A count is negative if this machine does not give it.
struct Costs {
  double cpu_seconds = 0;
  double loop_seconds = 0;  // The part of the CPU time that ran the protocol.
  double instances = 0;     // Chosen with this node as master.
  double system_calls = 0;
  double syncs = 0;
  double allocations = 0;
  double disk_bytes = 0;
};

// Counts some of the kernel's trace points, in the calling thread and in all that it starts later.
class TracePoints {
 public:
  explicit TracePoints(std::initializer_list<const char*> names);
  TracePoints(const TracePoints&) = delete;
  TracePoints& operator=(const TracePoints&) = delete;
  ~TracePoints();

  // Negative without tracefs, or without the right to use it.
  double Count() const;

 private:
  std::vector<int> descriptors_;
};

// To be made before the process starts a thread. Counting slows the process.
class CostMeter final : public synod::Metrics {
 public:
  CostMeter();

  void Record(const synod::Metric& metric, double value) override;

  // Leaves out the disk's bytes.
  Costs Read() const;

 private:
  const std::size_t loop_index_;
  const std::size_t instance_index_;
  const TracePoints system_calls_{"raw_syscalls/sys_enter"};
  const TracePoints syncs_{"syscalls/sys_enter_fdatasync", "syscalls/sys_enter_fsync"};
  std::atomic<double> loop_seconds_ = 0;
  std::atomic<std::uint64_t> instances_ = 0;
};

}  // namespace bench
