// How many commands each group takes, from the difference between two readings of the cluster.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>

#include "cluster_watch.h"

namespace synod::admin {

struct GroupRates {
  std::chrono::milliseconds window{};      // Zero until there have been two readings.
  std::map<GroupId, double> per_second{};  // Idle groups are left out.
};

// Thread-safe.
class RateMeter {
 public:
  // The rates up to `reading`, or the last ones if too little time has passed since those.
  std::shared_ptr<const GroupRates> Measure(const std::shared_ptr<const ClusterReading>& reading);

 private:
  std::mutex mutex_;
  std::shared_ptr<const ClusterReading> baseline_;
  std::shared_ptr<const GroupRates> rates_ = std::make_shared<const GroupRates>();
};

}  // namespace synod::admin
