#include "node/loop/departures.h"

#include <algorithm>
#include <utility>

#include "base/check.h"

namespace synod {

void Departures::OnFreed(GroupId group, Vetting vetting, StateRecord state) {
  Left& left = left_.at(group);
  left.vetting = vetting;
  if (left.departure.files != MachineFiles::kNone) left.state = std::move(state);
  if (left.departure.files != MachineFiles::kToDelete) {
    return env_.events.Publish({.kind = EventKind::kGroupLeft, .group = group});
  }
  due_.push_back(group);
}

// Users' factories may run only on the transfer thread.
Time Departures::Advance(Time now) {
  if (now >= retry_at_) {
    retry_at_ = kNever;
    due_.insert(due_.end(), failed_.begin(), failed_.end());
    failed_.clear();
  }
  for (const GroupId group : due_) {
    std::vector<std::uint64_t> clusters = env_.cluster.former_ids;
    clusters.push_back(env_.cluster.id);
    env_.services.transfers.Post([this, group, clusters = std::move(clusters)] {
      if (env_.services.halted) return;
      inbox_.PostChore([this, group, files = env_.factory.DeleteFiles(group, clusters)] {
        OnDeleted(group, files);
      });
    });
  }
  due_.clear();
  return retry_at_;
}

// If a crash loses these records, the files are only deleted again.
void Departures::OnDeleted(GroupId group, const Result<MachineFiles>& files) {
  if (!files.ok()) {
    env_.services.reporter.Warning("cannot delete the files of group ", group,
                                   ", which has left: ", files.status());
    failed_.push_back(group);
    retry_at_ = std::min(retry_at_, env_.services.clock.Now() + env_.settings.patience);
    return;
  }
  SYNOD_CHECK(Deletes(group));
  Left& left = left_.at(group);
  left.departure.files = files.value();
  writer_.Save(DepartureRecord(group, left.departure));
  if (files.value() == MachineFiles::kNone) writer_.Save(StateAsRecord(group, left.state = {}));
  ++env_.counts.changes;
  env_.events.Publish({.kind = EventKind::kGroupLeft, .group = group});
}

bool Departures::Deletes(GroupId group) const {
  const auto left = left_.find(group);
  return left != left_.end() && left->second.departure.files == MachineFiles::kToDelete;
}

StoredGroup Departures::TakeForArrival(GroupId group, bool& returns) {
  SYNOD_CHECK(!Deletes(group));
  auto left = left_.extract(group);
  returns = !left.empty();
  if (!returns) return {group};
  return {.id = group, .vetting = left.mapped().vetting, .state = std::move(left.mapped().state)};
}

}  // namespace synod
