#pragma once

#include <cstddef>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "group/committer.h"
#include "group/host.h"
#include "group/read_queue.h"
#include "group/replica.h"

namespace synod {

// Runs a group's Replica on the worker threads, one short slice at a time, so that a slow state
// machine delays neither the loop nor other groups. It keeps only so many chosen values in memory;
// the rest it has the loop read back from the log. Thread-safe.
class Applier {
 public:
  struct Progress {
    Position executed = EndOf(0);
    Term term;
    Ballot term_ballot;
    Status retrying;  // Why the present command has failed so far.
    Status stopped;
  };

  Applier(GroupId group, GroupContext& context, StateMachines machines, Committer& committer,
          ReadQueue& reads);

  bool Has(Smid smid) const { return replica_.Has(smid); }
  Progress progress() const;

  // Each chosen value, in order.
  void Offer(InstanceId instance, const Value& value);

  // The instance to read from the log next, if it has run out of values before `chosen`.
  std::optional<InstanceId> Missing(InstanceId chosen);
  void AddPage(InstanceId from, const std::vector<Value>& values);

  // Whether it is still working through a page. The group is woken when that ends.
  bool holds_page() const;

  // Executes nothing more, and ends the group's calls with `why`.
  void Stop(const Status& why);

  // Starts a slice if there is work and none is under way.
  void Schedule();

 private:
  void RunSlice();
  std::optional<Replica::Fault> Execute(Time until, std::vector<Committer::Outcome>& outcomes);
  std::optional<Value> TakeValue();
  bool Publish(const std::optional<Replica::Fault>& fault);
  void AnswerReads(Time until);

  // These need the mutex.
  void Enqueue(const Value& value);
  void DropQueue();
  void BackOff(const Status& why);

  const GroupId group_;
  GroupContext& context_;
  Committer& committer_;
  ReadQueue& reads_;
  Replica replica_;  // Belongs to the slice under way.

  mutable std::mutex mutex_;
  std::deque<Value> queue_;
  std::size_t queued_bytes_ = 0;
  InstanceId queued_through_ = 0;
  InstanceId chosen_ = 0;
  InstanceId page_end_ = 0;
  Progress progress_;
  Duration backoff_{};
  bool backing_off_ = false;
  bool mid_instance_ = false;
  bool scheduled_ = false;
  bool closed_ = false;
};

}  // namespace synod
