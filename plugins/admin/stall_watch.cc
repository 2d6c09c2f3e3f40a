#include "stall_watch.h"

#include <algorithm>

namespace synod::admin {

StallWatch::StallWatch(const PNode& node)
    : node_(node), thread_([this](const std::stop_token& stop) { Watch(stop); }) {}

std::chrono::seconds StallWatch::StalledFor(GroupId id, const GroupStatus& status) const {
  const std::lock_guard lock(mutex_);
  const auto backlog = backlogs_.find(id);
  if (backlog == backlogs_.end() || backlog->second.executed_instance != status.executed_instance) {
    return {};
  }
  return std::chrono::floor<std::chrono::seconds>(Clock::now() - backlog->second.since);
}

void StallWatch::Watch(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const Clock::time_point began = Clock::now();
    std::map<GroupId, Backlog> found = Look();
    // With very many groups it looks less often, and leaves the processor to them.
    const auto pause = std::clamp<Clock::duration>(
        50 * (Clock::now() - began), std::chrono::seconds(1), std::chrono::seconds(20));
    std::unique_lock lock(mutex_);
    backlogs_.swap(found);
    stopping_.wait_for(lock, stop, pause, [] { return false; });
  }
}

std::map<GroupId, StallWatch::Backlog> StallWatch::Look() const {
  std::map<GroupId, Backlog> found;
  for (const GroupId id : node_.ListGroups()) {
    const Result<GroupStatus> group = node_.GetGroupStatus(id);
    if (!group.ok() || group.value().chosen_instance <= group.value().executed_instance) continue;
    const std::uint64_t executed = group.value().executed_instance;
    const auto known = backlogs_.find(id);
    const bool unmoved = known != backlogs_.end() && known->second.executed_instance == executed;
    found[id] = {executed, unmoved ? known->second.since : Clock::now()};
  }
  return found;
}

}  // namespace synod::admin
