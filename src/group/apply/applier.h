#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "group/apply/apply_monitor.h"
#include "group/apply/apply_progress.h"
#include "group/apply/command_executor.h"
#include "group/apply/fault.h"
#include "group/apply/slice_runner.h"
#include "group/env/scheduler.h"
#include "group/env/services.h"

namespace synod {

// Executes a group's chosen values on the worker threads, one short slice at a time, so that a slow
// state machine delays neither the loop nor other groups. Only so many values wait in memory; the
// loop reads the rest back from the log. Thread-safe.
//
// The CommandExecutor holds the replicated state. The ApplyMonitor holds the work that waits and
// the progress, under the only mutex. The SliceRunner takes that work to the executor. This class
// joins the three, and replaces or destroys the state machines while no slice can run.
class Applier {
 public:
  using Progress = ApplyProgress;
  using Start = ApplyStart;
  using OwnFiles = synod::OwnFiles;
  using Captured = ApplyMonitor::Captured;
  using Digested = ApplyMonitor::Digested;

  // `budget` pays for the values that wait. The references must outlive the applier.
  Applier(GroupId group, const GroupSettings& settings, const Services& services,
          Scheduler& scheduler, Budget& budget, const MachineFactory& factory,
          DirectoryAlarm& alarm, StateMachines machines, Committer& committer, ReadQueue& reads,
          ReplayPoints& replay_points, LastError& last_error, Start start);

  bool Has(Smid smid) const { return executor_.machines().Has(smid); }
  bool any_on_disk() const { return executor_.machines().any_on_disk(); }
  std::vector<Smid> smids() const { return executor_.machines().smids(); }

  LazyResultTable& results() const { return executor_.results(); }

  // The SMIDs of the commands executed so far, sorted.
  std::vector<Smid> used_smids() const { return monitor_.used_smids(); }

  Progress progress() const { return monitor_.progress(); }
  Execution execution() const { return monitor_.execution(); }
  WallTime time() const { return slices_.time(); }  // As in the ApplyState.

  // What the state machines want, as of the last slice: nothing while execution fails. The group is
  // woken once they want an earlier time than any of these.
  WantedWakeUps WatchWakeUps() { return monitor_.WatchWakeUps(); }

  // Whether execution is no more than a window of instances behind, and not in trouble.
  bool KeepsUp() const { return !execution().stuck; }

  // On-disk state machines are not opened before this.
  void Open(const Provenance& provenance) { monitor_.Open(provenance); }

  // No instance beyond `limit` is begun. Schedule must follow if the limit has risen.
  void SetLimit(InstanceId limit) { monitor_.SetLimit(limit); }

  // `skipped` is as in Membership. The skips after the first `honored` are checked against the
  // state, which then stays as it is until they are honored too. Schedule must follow.
  void SetSkips(const std::vector<Position>& skipped, std::size_t honored) {
    monitor_.SetSkips(skipped, honored);
  }

  // The log has turned out to be an old copy, so its votes say nothing about the state machines.
  void ForgetVotes() { slices_.ForgetVotes(); }

  // For each chosen value, in order. False if the value will have to be read back from the log.
  bool Offer(InstanceId instance, Value value) {
    return monitor_.Offer(instance, std::move(value));
  }

  // The instance to read from the log next, if the values have run out before `chosen`.
  std::optional<InstanceId> Missing(InstanceId chosen) { return monitor_.Missing(chosen); }

  // `values` is not empty. False if the page is oversized and the budget has no room for it now.
  bool AddPage(InstanceId from, const std::vector<Value>& values) {
    return monitor_.AddPage(from, values);
  }

  // Whether a page is still being executed. The group is woken when that ends.
  bool holds_page() const { return monitor_.holds_page(); }

  // Starts a slice if there is work and none is under way.
  void Schedule() { slices_.Schedule(); }

  // Likewise, but a slice for the workers is added to `slices`, which the caller must post.
  void Schedule(std::vector<Task>& slices);

  // Drops whatever comes before `checkpoint`, which is durable and not behind, and goes on from
  // there. With `distrust`, on-disk machines are restored too, whatever they hold. Returns the
  // value that Progress::restores then reaches.
  std::uint64_t Restore(std::shared_ptr<const Checkpoint> checkpoint, bool distrust = false) {
    return monitor_.Restore(std::move(checkpoint), distrust);
  }

  // What the next Restore or Reload will return.
  std::uint64_t next_restore() const { return monitor_.next_restore(); }

  // Freezes the state at the next end of an instance. `done` runs off the loop, with a failure if
  // the group stops first. One at a time.
  void Freeze(bool complete, Captured done);

  // Takes the digests at the end of `instance`, which has yet to be offered. `done` runs off the
  // loop, with a failure if that instance is passed over or not reached. False if execution has
  // stopped or is failing. One at a time.
  bool TakeDigests(InstanceId instance, Digested done) {
    return monitor_.RequestDigests(instance, std::move(done));
  }

  // True if the callback of TakeDigests had not run yet, and now never will.
  bool CancelDigests() { return monitor_.CancelDigests(); }

  // Both execute nothing more, and have the next slice end the group's calls with `why`. Stop is
  // final. After Halt the state machines can be reloaded.
  void Stop(const Status& why) { monitor_.Stop(why, Fault::Doubt::kLog); }
  void Halt(const Status& why, Fault::Doubt doubt = Fault::Doubt::kState) {
    monitor_.Stop(why, doubt);
  }

  // Whether that slice has begun.
  bool closed() const { return monitor_.closed(); }

  // A reload replaces halted state machines with new objects from the factories, and starts those
  // from `checkpoint`, which may be null, as after a crash. It needs CanReload, and no snapshot or
  // digest may be under way.
  bool CanReload() const { return monitor_.CanReload(); }

  // Reloads, and goes on executing. Counts as a call of Restore, and returns what that would.
  std::uint64_t Reload(std::shared_ptr<const Checkpoint> checkpoint, OwnFiles files);

  // Reloads and freezes the state, on-disk machines included, but stays halted.
  void FreezeReloaded(std::shared_ptr<const Checkpoint> checkpoint, Captured done);

  // After Stop, and once no snapshot is being written. False if it is too early; otherwise `done`
  // runs on a worker when the state machines are gone.
  bool DestroyMachines(Task done);

 private:
  void ReplaceMachines(Function<void(const Status&)> then);
  Result<Capture> PrepareAndFreeze(const Checkpoint* checkpoint);
  void EndReload();

  const GroupId group_;
  const Services& services_;
  Scheduler& scheduler_;
  CommandExecutor executor_;  // The monitor says which slice or reload may use it.
  ApplyMonitor monitor_;
  SliceRunner slices_;
};

}  // namespace synod
