#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "base/fifo.h"
#include "group/committer.h"
#include "group/host.h"
#include "group/last_error.h"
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
    std::uint64_t consumed = 0;  // These two as in the Ledger.
    std::uint64_t log_bytes = 0;
    bool ready = true;         // False until the state machines are opened or restored.
    InstanceId restored = 0;   // To the end of this instance, the last time.
    InstanceId opened_at = 0;  // The last that any state machine held once it was ready.
    Status retrying;           // Why the present step has failed so far.
    Status stopped;

    InstanceId whole_instances() const {
      return executed == EndOf(executed.instance) ? executed.instance : executed.instance - 1;
    }
  };
  using Captured = Function<void(Result<Capture>)>;

  Applier(GroupId group, GroupContext& context, StateMachines machines, Committer& committer,
          ReadQueue& reads, Waypoints& waypoints, LastError& last_error);

  bool Has(Smid smid) const { return replica_.machines().Has(smid); }
  Progress progress() const;

  // Whether it is no more than a window of instances behind, and not in trouble.
  bool KeepsUp() const;

  // Each chosen value, in order. False if it will have to be read back from the log.
  bool Offer(InstanceId instance, const Value& value);

  // The instance to read from the log next, if it has run out of values before `chosen`.
  std::optional<InstanceId> Missing(InstanceId chosen);

  // False if the page is oversized and the budget has no room for it now.
  bool AddPage(InstanceId from, const std::vector<Value>& values);

  // Whether it is still working through a page. The group is woken when that ends.
  bool holds_page() const;

  // Drops whatever comes before `checkpoint`, which is durable and ahead, and goes on from there.
  void Restore(std::shared_ptr<const Checkpoint> checkpoint);

  // Freezes the state at the next end of an instance. `done` runs on a worker, with a failure if
  // the group stops first. One at a time.
  void Freeze(bool complete, Captured done);

  // Executes nothing more, and ends the group's calls with `why`.
  void Stop(const Status& why);
  bool closed() const;  // Whether that has happened.

  // After Stop, and once no snapshot is being written. False if it is too early; otherwise `done`
  // runs on a worker when they are gone.
  bool DestroyMachines(Task done);

  // Starts a slice if there is work and none is under way.
  void Schedule();

  // Likewise, but a slice for the workers is added to `slices`, which the caller must post.
  void Schedule(std::vector<Task>& slices);

 private:
  Task ClaimSlice();
  void RunSlice(bool may_restore);
  std::optional<Fault> Prepare();
  std::optional<Fault> ExecuteMeasured(std::vector<Committer::Outcome>& outcomes);
  std::optional<Fault> Execute(std::vector<Committer::Outcome>& outcomes);
  void AnswerFreeze(const Status& failure);
  std::optional<Value> TakeValue();
  bool Publish(const std::optional<Fault>& fault);
  void AnswerReads();

  // These need the mutex.
  void Enqueue(const Value& value);
  void DropQueue();
  void BackOff(const Status& why);

  const GroupId group_;
  GroupContext& context_;
  Committer& committer_;
  ReadQueue& reads_;
  LastError& last_error_;
  Replica replica_;  // Belongs to the slice under way.

  mutable std::mutex mutex_;
  Fifo<Value> queue_;
  std::size_t queued_bytes_ = 0;
  InstanceId queued_through_ = 0;
  InstanceId chosen_ = 0;
  InstanceId page_end_ = 0;
  int page_slices_ = 0;
  std::shared_ptr<const Checkpoint> to_restore_;
  Captured on_frozen_;
  bool freeze_complete_ = false;
  Progress progress_;
  Duration backoff_{};
  bool backing_off_ = false;
  bool prepared_ = false;
  bool mid_instance_ = false;
  bool scheduled_ = false;
  bool closed_ = false;
};

}  // namespace synod
