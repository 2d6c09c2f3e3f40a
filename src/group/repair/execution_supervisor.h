#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "group/apply/applier.h"
#include "group/checkpoint/checkpointer.h"
#include "group/env/host.h"
#include "instance/instance.h"

namespace synod {

// Looks after a replica that votes but does not execute. It reloads the state machines once the
// failing command is skipped or a caller has them rebuilt, and it keeps a state that is known to be
// wrong out of use, across restarts too. Loop only.
class ExecutionSupervisor {
 public:
  ExecutionSupervisor(GroupId group, GroupContext& context, Instance& instance, Applier& applier,
                      const Checkpointer& checkpointer, StateRecord record);

  // Before any value that was learned under the present membership goes to the applier.
  void TakeSkips();

  // `busy` says that a snapshot or digest is under way. True if it needs ticks.
  bool Advance(const Applier::Progress& progress, bool busy, Time now);

  // Stops executing until Rebuild, even across restarts.
  void Quarantine(const std::string& why);
  bool quarantined() const { return !record_.quarantine.empty(); }

  // Whether the state and its checkpoint may be wrong, so that no peer or backup may have them.
  bool suspect() const { return quarantined() || has_new_skips(); }

  // Whether a command has been skipped of which the state is not yet known to be free.
  bool has_new_skips() const {
    return record_.honored_skips < instance_.membership().skipped.size();
  }

  // At a caller's wish, has a halted replica go on from its present checkpoint, and ends any
  // quarantine once that is restored.
  void Rebuild(Applier::OwnFiles files) { rebuild_ = files; }
  bool rebuild_pending() const { return rebuild_.has_value(); }

  bool halted() const { return halted_; }  // As of the last Advance.

 private:
  std::optional<Position> FindHeldSkip(std::size_t honored) const;
  bool Reload();
  void Report(const Applier::Progress& progress);
  void HonorSkips(const Applier::Progress& progress);
  void Store(const StateRecord& record);
  bool SeekSuccessor(Time now);

  const GroupId group_;
  GroupContext& context_;
  Instance& instance_;
  Applier& applier_;
  const Checkpointer& checkpointer_;
  StateRecord record_;           // A quarantine counts at once, and all else once it is durable.
  std::size_t given_skips_ = 0;  // To the applier.
  int storing_ = 0;
  std::optional<Applier::OwnFiles> rebuild_;  // Asked for, and not yet begun.

  // A rebuild that is under way: its Progress::restores, and the skips that it honors.
  std::optional<std::pair<std::uint64_t, std::size_t>> rebuilding_;
  bool halted_ = false;
  Time probe_at_{};
};

}  // namespace synod
