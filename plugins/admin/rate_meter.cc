#include "rate_meter.h"

#include <algorithm>

namespace synod::admin {
namespace {

constexpr std::chrono::seconds kShortestRateWindow{1};

GroupRates RatesBetween(const ClusterReading& from, const ClusterReading& to) {
  const std::chrono::duration<double> window = to.began - from.began;
  GroupRates rates{std::chrono::round<std::chrono::milliseconds>(window)};
  const std::vector<ClusterGroup>& earlier = from.status.groups;
  for (const ClusterGroup& group : to.status.groups) {
    const auto before = std::ranges::lower_bound(earlier, group.id, {}, &ClusterGroup::id);
    // A group of which no holder had answered would seem to have taken its whole history since.
    if (before == earlier.end() || before->id != group.id || before->members.version == 0) continue;
    if (group.commands <= before->commands) continue;
    rates.per_second[group.id] =
        static_cast<double>(group.commands - before->commands) / window.count();
  }
  return rates;
}

}  // namespace

std::shared_ptr<const GroupRates> RateMeter::Measure(
    const std::shared_ptr<const ClusterReading>& reading) {
  const std::lock_guard lock(mutex_);
  if (baseline_ == nullptr) baseline_ = reading;
  if (reading->began - baseline_->began >= kShortestRateWindow) {
    rates_ = std::make_shared<const GroupRates>(RatesBetween(*baseline_, *reading));
    baseline_ = reading;
  }
  return rates_;
}

}  // namespace synod::admin
