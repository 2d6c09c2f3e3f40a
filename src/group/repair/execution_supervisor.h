#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "base/reporter.h"
#include "group/apply/applier.h"
#include "group/checkpoint/checkpoint_store.h"
#include "group/env/event_sink.h"
#include "group/env/group_log.h"
#include "instance/instance.h"

namespace synod {

// Looks after a replica that votes but does not execute. It reloads the state machines once the
// failing command is skipped or a caller has them rebuilt, and it keeps a state that is known to be
// wrong out of use, across restarts too. Loop only.
class ExecutionSupervisor {
 public:
  ExecutionSupervisor(GroupId group, const ProtocolSettings& settings, const Reporter& reporter,
                      GroupLog& log, EventSink& events, Instance& instance, Applier& applier,
                      const CheckpointStore& store, StateRecord record);

  // Tells the applier what `record` says, unless that is nothing.
  void Open();

  // Tells the applier which commands the membership says to skip. This must come before any value
  // that was learned under the present membership goes to the applier.
  void TakeSkips();

  // `busy` says that a snapshot or digest is under way. True if it needs ticks.
  bool Advance(const Applier::Progress& progress, bool busy, Time now);

  // Stops executing until Rebuild, even across restarts.
  void Quarantine(const std::string& why);
  const StateRecord& record() const { return record_; }
  bool quarantined() const { return !record_.quarantine.empty(); }

  // Whether the state and its checkpoint may be wrong, so that no peer or backup may have them.
  bool suspect() const { return quarantined() || has_new_skips(); }

  // Whether the state has yet to be shown not to hold some skipped command.
  bool has_new_skips() const {
    return record_.honored_skips < instance_.membership().skipped.size();
  }

  // At a caller's wish, has a halted replica go on from its present checkpoint, and ends any
  // quarantine once that is restored.
  void Rebuild(Applier::OwnFiles files) { requested_rebuild_ = files; }
  bool rebuild_pending() const { return requested_rebuild_.has_value(); }

  // Both are as of the last Advance, since a reload can end at any moment of a turn.
  bool halted() const { return halted_; }
  bool reloads() const { return reloads_; }  // It is halted, and a reload is due or under way.

 private:
  // A reload after which the state counts as right again.
  struct Rebuilding {
    std::uint64_t restores;     // What Applier::Progress::restores reaches when it has succeeded.
    std::size_t honored_skips;  // For the StateRecord that is stored then.
  };

  std::optional<Position> FindHeldSkip(std::size_t honored) const;
  bool Reload();
  void ReportHaltOrResume(const Applier::Progress& progress);
  void HonorSkips(const Applier::Progress& progress);
  void Store(const StateRecord& record);
  bool SeekSuccessor(Time now);

  const GroupId group_;
  const ProtocolSettings& settings_;
  const Reporter& reporter_;
  GroupLog& log_;
  EventSink& events_;
  Instance& instance_;
  Applier& applier_;
  const CheckpointStore& store_;
  StateRecord record_;           // A quarantine counts at once, and all else once it is durable.
  int unsynced_records_ = 0;     // Saved since the last time that all were durable.
  std::size_t given_skips_ = 0;  // How many skipped commands the applier has been told of.
  std::optional<Applier::OwnFiles> requested_rebuild_;  // Not yet begun.
  std::optional<Rebuilding> rebuilding_;
  bool halted_ = false;
  bool reloads_ = false;
  Time probe_at_{};
};

}  // namespace synod
