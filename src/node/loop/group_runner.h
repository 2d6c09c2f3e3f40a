#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "group/group.h"
#include "node/groups/group_table.h"
#include "node/loop/run_queue.h"

namespace synod {

// Hands a round's input to a loop's groups, and gives each group concerned one turn. Loop only.
class GroupRunner {
 public:
  // The references must outlive it.
  GroupRunner(const GroupTable& groups, RunQueue& queue, Duration tick_interval, std::uint64_t seed)
      : groups_(groups), queue_(queue), tick_interval_(tick_interval), random_(seed) {}

  std::uint64_t Random() { return random_(); }

  // Each gives the group a turn in this round. The group must be pinned for the first two.
  void GiveTask(GroupId group, Task task);
  void GiveSync(GroupId group, std::uint64_t sync, InstanceId stored);
  void ScheduleFast(GroupId group) { queue_.Add(group, Turn::kFast); }
  void ScheduleFull(GroupId group) { queue_.Add(group, Turn::kFull); }
  void ScheduleTick(GroupId group) { queue_.Add(group, Turn::kTick); }

  void TickAll();  // In this round and those that follow.

  // Schedules the ticks that groups have asked for, if it is time.
  void TickIfDue(Time now);
  Time next_tick() const { return queue_.needs_ticks() ? next_tick_ : kNever; }

  // Runs the turns. Adds the groups that are finished, as in Group, to `finished`.
  void Run(Time now, std::vector<GroupId>& finished);

  // After Run. Adds the work that the groups have for their state machines to `slices`.
  void StartExecuting(std::vector<Task>& slices);

 private:
  const GroupTable& groups_;
  RunQueue& queue_;
  const Duration tick_interval_;
  std::mt19937_64 random_;
  Time next_tick_{};
  std::vector<Group*> ran_;  // From Run to StartExecuting.
};

}  // namespace synod
