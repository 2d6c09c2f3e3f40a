#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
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
    Status damage;               // Why the state machines need a checkpoint from a peer.
    bool rejected = false;       // The stored checkpoint is unusable, so the whole log is executed.
    InstanceId reached = 0;      // The last instance that has been begun.
    std::uint64_t restores = 0;  // How many calls of Restore have been carried out.
    std::uint64_t failed_restore = 0;  // The last of them in which an attempt has failed.

    InstanceId whole_instances() const {
      return executed == EndOf(executed.instance) ? executed.instance : executed.instance - 1;
    }
  };
  using Captured = Function<void(Result<Capture>)>;

  // What a start has found.
  struct Start {
    std::shared_ptr<const Checkpoint> checkpoint;  // Null if there is none, or it is lost.
    Status lost;                                   // Why it cannot be read.
    bool whole_log = false;                        // Nothing has been trimmed.
    std::map<InstanceId, std::uint64_t> votes{};   // See Replica::ExpectValues.
  };

  Applier(GroupId group, GroupContext& context, StateMachines machines, Committer& committer,
          ReadQueue& reads, Waypoints& waypoints, LastError& last_error, Start start);

  bool Has(Smid smid) const { return replica_.machines().Has(smid); }
  bool any_on_disk() const { return any_on_disk_; }
  Progress progress() const;

  // On-disk state machines are not opened before this.
  void Open(const Provenance& provenance);

  // No instance beyond `limit` is begun. Schedule must follow if that is a rise.
  void SetLimit(InstanceId limit);

  // The log has turned out to be an old copy, so its votes say nothing about the state machines.
  void ForgetVotes() { votes_void_ = true; }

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

  // Drops whatever comes before `checkpoint`, which is durable and not behind, and goes on from
  // there. With `distrust`, on-disk machines are restored too, whatever they hold. Returns the
  // value that Progress::restores then reaches.
  std::uint64_t Restore(std::shared_ptr<const Checkpoint> checkpoint, bool distrust = false);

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
  bool PublishDamage();

  // These need the mutex.
  bool HasValue() const { return !queue_.empty() && queued_through_ - queue_.size() < limit_; }
  void Enqueue(const Value& value);
  void DropQueue();
  void BackOff(const Status& why);

  const GroupId group_;
  GroupContext& context_;
  Committer& committer_;
  ReadQueue& reads_;
  LastError& last_error_;
  Replica replica_;  // Belongs to the slice under way, like the next two.
  Status lost_checkpoint_;
  bool may_reject_ = false;  // The log is whole, and nothing has been restored yet.
  const bool any_on_disk_;
  std::atomic<bool> votes_void_ = false;

  mutable std::mutex mutex_;
  Fifo<Value> queue_;
  std::size_t queued_bytes_ = 0;
  InstanceId queued_through_ = 0;
  InstanceId chosen_ = 0;
  InstanceId page_end_ = 0;
  int page_slices_ = 0;
  InstanceId limit_ = std::numeric_limits<InstanceId>::max();
  std::optional<Provenance> provenance_;
  std::shared_ptr<const Checkpoint> to_restore_;
  std::uint64_t restores_ordered_ = 0;
  std::uint64_t restore_begun_ = 0;
  bool distrust_ = false;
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
