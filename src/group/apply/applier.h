#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/fifo.h"
#include "base/text.h"
#include "group/apply/command_executor.h"
#include "group/calls/committer.h"
#include "group/calls/read_queue.h"
#include "group/env/host.h"
#include "group/env/last_error.h"

namespace synod {

// Why a group has stopped on this node, in the words that its callers hear.
Status GroupStopped(GroupId group, const auto&... cause) {
  return Error(StatusCode::kGroupStopped, "group ", group, " has stopped on this node: ", cause...);
}

inline Status Quarantined(GroupId group, const std::string& why) {
  return GroupStopped(group, why, ". It keeps that state until the replica is rebuilt");
}

// Runs a group's CommandExecutor on the worker threads, one short slice at a time, so that a slow
// state machine delays neither the loop nor other groups. It keeps only so many chosen values in
// memory; the rest it has the loop read back from the log. Thread-safe.
class Applier {
 public:
  struct Progress {
    Position executed = EndOf(0);
    Term term{};
    Ballot term_ballot{};
    std::uint64_t consumed = 0;  // These two as in the ApplyState.
    std::uint64_t log_bytes = 0;
    bool ready = true;         // False until the state machines are opened or restored.
    InstanceId restored = 0;   // To the end of this instance, the last time.
    InstanceId opened_at = 0;  // The last that any state machine held once it was ready.
    Status retrying{};         // Why the present step has failed so far.
    Status stopped{};          // Unless `doubt` is kLog, Reload can end this.
    Fault::Doubt doubt = Fault::Doubt::kNothing;
    bool reloading = false;
    std::optional<Position> failing_command{};  // At which it has stopped, or is retrying.
    std::size_t skips_checked = 0;              // As many of SetSkips' are not in the state.
    std::uint64_t term_offset = 0;              // As in the ApplyState.
    Status damage{};             // Why the state machines need a checkpoint from a peer.
    bool rejected = false;       // The stored checkpoint is unusable, so the whole log is executed.
    InstanceId reached = 0;      // The last instance that has been begun.
    std::uint64_t restores = 0;  // How many calls of Restore have been carried out.
    std::uint64_t failed_restore = 0;  // The last of them in which an attempt has failed.
    InstanceId before_reload = 0;      // How many whole instances earlier state machines had done.

    InstanceId once_executed() const { return std::max(before_reload, whole_instances()); }

    // Whether it executes nothing for now, though the replica still votes.
    bool halted() const { return !stopped.ok() && doubt != Fault::Doubt::kLog; }
    InstanceId term_instance() const { return term.value() - term_offset; }
    InstanceId whole_instances() const {
      return executed == EndOf(executed.instance) ? executed.instance : executed.instance - 1;
    }
  };
  using Captured = Function<void(Result<Capture>)>;
  using Digested = Function<void(Result<std::map<Smid, Digest>>)>;

  // What a start has found.
  struct Start {
    std::shared_ptr<const Checkpoint> checkpoint;  // Null if there is none, or it is lost.
    Status lost;                                   // Why it cannot be read.
    bool whole_log = false;                        // Nothing has been trimmed.
    std::map<InstanceId, std::uint64_t> votes{};   // See CommandExecutor::ExpectValues.
  };

  Applier(GroupId group, GroupContext& context, StateMachines machines, Committer& committer,
          ReadQueue& reads, ReplayPoints& replay_points, LastError& last_error, Start start);

  bool Has(Smid smid) const { return executor_.machines().Has(smid); }
  bool any_on_disk() const { return any_on_disk_; }
  std::vector<Smid> smids() const { return executor_.machines().smids(); }
  std::vector<Smid> used_smids() const;  // By the commands executed so far. Sorted.
  Progress progress() const;
  Execution execution() const;
  WallTime time() const { return time_.load(std::memory_order_relaxed); }  // As in the ApplyState.

  // On-disk state machines are not opened before this.
  void Open(const Provenance& provenance);

  // No instance beyond `limit` is begun. Schedule must follow if that is a rise.
  void SetLimit(InstanceId limit);

  // `skipped` is as in Membership. Those after the first `honored` are checked against the state,
  // which then stays as it is until they are honored too. Schedule must follow.
  void SetSkips(const std::vector<Position>& skipped, std::size_t honored);

  // The log has turned out to be an old copy, so its votes say nothing about the state machines.
  void ForgetVotes() { votes_void_ = true; }

  // Whether it is no more than a window of instances behind, and not in trouble.
  bool KeepsUp() const { return !execution().stuck; }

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

  std::uint64_t next_restore() const;  // What the next Restore or Reload will return.

  // Freezes the state at the next end of an instance. `done` runs on a worker, with a failure if
  // the group stops first. One at a time.
  void Freeze(bool complete, Captured done);

  // Takes the digests at the end of `instance`, which has yet to be offered. `done` runs off the
  // loop, with a failure if that instance is passed over or not reached. False if it has stopped.
  // One at a time.
  bool TakeDigests(InstanceId instance, Digested done);
  bool CancelDigests();  // True if `done` had not run yet, and now never will.

  // Executes nothing more, and ends the group's calls with `why`. Stop is final, and Halt is not.
  void Stop(const Status& why);
  void Halt(const Status& why, Fault::Doubt doubt = Fault::Doubt::kState);
  bool closed() const;  // Whether that has happened.

  // These two replace halted state machines with new ones from the factories, and start those from
  // `checkpoint`, which may be null. No snapshot or digest may be under way.
  bool CanReload() const;

  // What becomes of the data that on-disk machines hold.
  enum class OwnFiles : std::uint8_t { kKeep, kReplace, kRefuse };

  // Goes on executing. Counts as a call of Restore, and returns what that would.
  std::uint64_t Reload(std::shared_ptr<const Checkpoint> checkpoint, OwnFiles files);

  // Stays halted, and only freezes the reloaded state, completely.
  void FreezeReloaded(std::shared_ptr<const Checkpoint> checkpoint, Captured done);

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
  void CloseCalls(std::unique_lock<std::mutex>& lock);
  std::optional<Fault> CheckSkips();
  std::optional<Fault> Prepare();
  std::optional<Fault> ExecuteMeasured(std::vector<Committer::Outcome>& outcomes);
  std::optional<Fault> Execute(std::vector<Committer::Outcome>& outcomes);
  Result<Capture> FreezeReplica(bool complete);
  void AnswerFreeze(const Status& failure);
  void AnswerDigests(const Status& failure);
  void BeginReload(Function<void(const Status&)> then);
  void Resume(const Status& reloaded);
  void EndReload();
  std::optional<Value> TakeValue();
  bool Publish(const std::optional<Fault>& fault);
  void AnswerReads();
  bool PublishDamage();

  // These need the mutex.
  bool HasValue() const { return !queue_.empty() && queued_through_ - queue_.size() < limit_; }
  bool SkipsUnchecked() const { return progress_.skips_checked < skipped_.size(); }
  bool MayStep() const;
  void SetStopped(const Status& why, Fault::Doubt doubt);
  void Enqueue(const Value& value);
  void DropQueue();
  void BackOff(const Status& why);

  const GroupId group_;
  GroupContext& context_;
  Committer& committer_;
  ReadQueue& reads_;
  LastError& last_error_;
  CommandExecutor executor_;  // Belongs to the slice under way, like the next two.
  Status lost_checkpoint_;
  bool may_reject_ = false;  // The log is whole, and nothing has been restored yet.
  const bool any_on_disk_;
  std::atomic<bool> votes_void_ = false;
  std::atomic<WallTime> time_{};
  std::atomic<InstanceId> digest_at_ = 0;  // Zero unless on_digests_ is set.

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
  bool refuses_files_ = false;  // Until a Prepare has found none.
  Captured on_frozen_;
  bool freeze_complete_ = false;
  Digested on_digests_;
  std::vector<Position> skipped_;
  std::size_t honored_skips_ = 0;
  std::vector<Smid> used_smids_;
  Progress progress_;
  Duration backoff_{};
  bool backing_off_ = false;
  bool resuming_ = false;  // From Reload until its new state machines are there.
  bool prepared_ = false;
  bool vetted_ = false;  // The state machines have been prepared at least once.
  bool mid_instance_ = false;
  bool scheduled_ = false;
  bool closed_ = false;
  bool fails_in_replay_ = false;  // An on-disk machine is past the failing command.
};

}  // namespace synod
