#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "base/meter.h"
#include "base/mutex.h"
#include "base/reporter.h"
#include "synod/node_status.h"

namespace synod {

// Reports each repair of a node in its log, its metrics and its status. Thread-safe.
class RepairCounter {
 public:
  RepairCounter(Reporter reporter, Meter meter) : reporter_(std::move(reporter)), meter_(meter) {}

  void AddValues(std::uint64_t count, const std::string& what) {
    Add(&Repairs::values, Series::kValuesRepaired, count, what);
  }
  void AddRecord(const std::string& what) {
    Add(&Repairs::records, Series::kRecordsRepaired, 1, what);
  }
  void AddCheckpoint(const std::string& what) {
    Add(&Repairs::checkpoints, Series::kCheckpointsRepaired, 1, what);
  }
  void AddReplica(const std::string& what) {
    Add(&Repairs::replicas, Series::kReplicasRebuilt, 1, what);
  }

  Repairs repairs() const {
    const MutexLock lock(mutex_);
    return repairs_;
  }

 private:
  void Add(std::uint64_t Repairs::* total, Series series, std::uint64_t count,
           const std::string& what) {
    reporter_.Warning("repaired: ", what);
    meter_.Record(series, count);
    const MutexLock lock(mutex_);
    repairs_.*total += count;
    repairs_.last = what;
  }

  const Reporter reporter_;
  const Meter meter_;
  mutable Mutex mutex_;
  Repairs repairs_ SYNOD_GUARDED_BY(mutex_);
};

}  // namespace synod
