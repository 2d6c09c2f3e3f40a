#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "group/apply/fault.h"
#include "group/env/software_table.h"
#include "group/format/apply_state.h"

namespace synod {

// How far a group's execution has come, as of the end of its last slice.
struct ApplyProgress {
  Position executed = EndOf(0);
  InstanceId reached = 0;  // The last instance that has been begun.

  // Copied from the ApplyState.
  Term term{};
  Ballot term_ballot{};
  std::uint64_t term_offset = 0;
  std::uint64_t consumed = 0;
  std::uint64_t log_bytes = 0;
  LogNeeds needs{};  // It outlasts a reload.

  bool ready = true;         // False until the state machines are opened or restored.
  InstanceId opened_at = 0;  // The last instance that any state machine held once it was ready.
  InstanceId restored = 0;   // The instance of the last checkpoint that was restored.
  bool rejected = false;     // The stored checkpoint is unusable, so the whole log is executed.

  // Restores and reloads are numbered from 1, in the order in which they are asked for.
  std::uint64_t restores = 0;        // The last that has been carried out.
  std::uint64_t failed_restore = 0;  // The last that had begun when a step failed.

  Status retrying{};  // Why the present step has failed so far.
  Status stopped{};   // Why nothing is executed. Unless `doubt` is kLog, a reload can end this.
  Fault::Doubt doubt = Fault::Doubt::kNothing;
  std::optional<Position> failing_command{};  // At which execution has stopped, or is retrying.
  Status damage{};                            // Why the state machines need a peer's checkpoint.
  std::optional<Smid> awaited{};              // No checkpoint helps that lacks this machine.

  bool reloading = false;        // The state machines are being replaced by new objects.
  InstanceId before_reload = 0;  // The last whole instance that earlier objects had executed.

  std::size_t skips_checked = 0;  // The state holds none of the first so many skipped commands.

  // Whether the replica executes nothing for now, though it still votes.
  bool halted() const { return !stopped.ok() && doubt != Fault::Doubt::kLog; }
  bool mid_instance() const { return executed != EndOf(reached); }
  InstanceId term_instance() const { return term.value() - term_offset; }
  InstanceId whole_instances() const {
    return executed == EndOf(executed.instance) ? executed.instance : executed.instance - 1;
  }
  InstanceId once_executed() const { return std::max(before_reload, whole_instances()); }
};

}  // namespace synod
