#pragma once

#include <cstddef>
#include <cstdint>

#include "base/meter.h"
#include "base/time.h"
#include "group/format/batch.h"

namespace synod {

// At a master: the metrics of batches. It times one instance at a time on its way to a majority.
// Loop only.
class BatchMeter {
 public:
  explicit BatchMeter(Meter meter) : meter_(meter) {}

  // `instance` is about to be proposed, and all through `chosen` have been chosen.
  void OnProposed(InstanceId instance, InstanceId chosen, Time now) {
    if (timed_ > chosen) return;
    timed_ = instance;
    timed_since_ = now;
  }

  void OnChosen(InstanceId instance, const Batch& batch, std::size_t bytes, Time now) const {
    if (!meter_.on() || batch.runs.empty()) return;
    std::uint64_t values = 0;
    for (Decoder runs(batch.runs); !runs.empty();) values += TakeRun(runs).count;
    meter_.Record(Series::kBatchValues, values);
    meter_.Record(Series::kBatchBytes, bytes);
    if (instance == timed_) meter_.Record(Series::kMajorityStage, now - timed_since_);
  }

  void OnMasterChanged() { timed_ = 0; }

 private:
  const Meter meter_;
  InstanceId timed_ = 0;
  Time timed_since_{};
};

}  // namespace synod
