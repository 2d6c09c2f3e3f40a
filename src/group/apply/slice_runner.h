#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "group/apply/apply_monitor.h"
#include "group/apply/command_executor.h"
#include "group/calls/committer.h"
#include "group/calls/read_queue.h"
#include "group/env/scheduler.h"
#include "group/env/services.h"

namespace synod {

// Runs a group's slices. A slice is one short task off the loop: it does one job that the monitor
// has for the CommandExecutor, publishes the result, answers the calls that waited for it, and
// schedules the next slice. Only one runs at a time. Thread-safe.
class SliceRunner {
 public:
  SliceRunner(GroupId group, const Services& services, Scheduler& scheduler, ApplyMonitor& monitor,
              CommandExecutor& executor, Committer& committer, ReadQueue& reads,
              const ApplyStart& start);

  // The latest ApplyState::time that a slice has reached. It never goes back.
  WallTime time() const { return time_.load(std::memory_order_relaxed); }

  // The next slice has the executor expect no values: see CommandExecutor::ExpectValues.
  void ForgetVotes() { votes_void_ = true; }

  // Starts a slice if there is work and none is under way.
  void Schedule();

  // Likewise, but returns a slice for the workers, if any, for the caller to post.
  Task Claim();

  // Only for the slice or reload that has the executor, and only between instances.
  Result<Capture> Freeze(bool complete);

 private:
  using Completions = std::vector<Committer::Completion>;

  void Run(ApplyMonitor::Claim claim);
  std::optional<Fault> DoJob(ApplyMonitor::Slice::Job job);
  void CloseCalls(const Status& why, bool halted);
  std::optional<Fault> CheckSkips();
  std::optional<Fault> Prepare();
  std::optional<Fault> ExecuteMeasured(Completions& completions);
  std::optional<Fault> Execute(Completions& completions);
  bool Publish(const std::optional<Fault>& fault);
  bool PublishDamage();
  void AnswerFreeze(const Status& failure);
  void AnswerDigests(const Status& failure);
  void AnswerReads();

  const GroupId group_;
  const Services& services_;
  Scheduler& scheduler_;
  ApplyMonitor& monitor_;
  CommandExecutor& executor_;
  Committer& committer_;
  ReadQueue& reads_;
  std::atomic<WallTime> time_{};
  std::atomic<bool> votes_void_ = false;

  // These belong to the slice under way.
  bool may_reject_;         // The log is whole, and the stored checkpoint has not been tried yet.
  Status lost_checkpoint_;  // As ApplyStart::damage, until another checkpoint comes.
  WantedWakeUps wake_ups_;
};

}  // namespace synod
