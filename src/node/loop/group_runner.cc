#include "node/loop/group_runner.h"

#include <utility>

#include "base/check.h"

namespace synod {

void GroupRunner::GiveTask(GroupId group, Task task) {
  Group* const found = groups_.Find(group);
  SYNOD_CHECK(found != nullptr);
  found->OnTask(std::move(task));
  ScheduleFull(group);
}

void GroupRunner::GiveSync(GroupId group, std::uint64_t sync, InstanceId stored) {
  Group* const found = groups_.Find(group);
  SYNOD_CHECK(found != nullptr);
  found->OnSynced(sync, stored);
  queue_.Add(group, Turn::kFast);
}

void GroupRunner::TickAll() {
  for (const Group* group : groups_.All()) queue_.AddDueTick(group->id());
  queue_.BeginSweep();
}

void GroupRunner::TickIfDue(Time now) {
  if (now < next_tick_) return;
  next_tick_ = now + tick_interval_;
  queue_.Tick();
}

void GroupRunner::Run(Time now, std::vector<GroupId>& finished) {
  SYNOD_CHECK(ran_.empty());
  queue_.Drain([&](GroupId id, Turn turn) {
    Group* const group = groups_.Find(id);
    if (group == nullptr) return TickNeed::kNone;  // It was freed while it waited for a turn.
    if (queue_.next()) groups_.WarmUp(*queue_.next());
    ran_.push_back(group);
    const TickNeed need = group->Run(now, turn, turn == Turn::kTick ? random_() : 0);
    if (!group->finished()) return need;
    finished.push_back(id);
    return TickNeed::kNext;  // In case it is still pinned, and cannot be freed yet.
  });
}

void GroupRunner::StartExecuting(std::vector<Task>& slices) {
  for (Group* group : ran_) group->StartExecuting(slices);
  ran_.clear();
}

}  // namespace synod
