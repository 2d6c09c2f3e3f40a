// Decides what a forced new cluster keeps of each group. docs/backup-format.md gives the rules.
#pragma once

#include <optional>
#include <vector>

#include "node/backup/chosen_chain.h"

namespace synod::offline {

// Points into the survivors. A destroyed group has only its membership.
struct MergedGroup {
  GroupId id;
  Membership membership{};    // The latest that any survivor has stored.
  std::uint64_t version = 0;  // The latest in `membership` or in any kept value.
  bool held = false;          // As in Remains::Group.

  std::optional<Holding> base{};  // Whose checkpoint the log starts from, if it has one.
  InstanceId trimmed = 0;
  std::vector<Pick> values{};  // After `trimmed`, through `kept`.
  InstanceId chosen = 0;       // The later values were only accepted, or cannot be verified.
  Mark kept{};
  bool cut_short = false;  // Damage has cost later values.
  StateRecord state{};
};

// Reads every block of the checkpoints that it keeps. Fails if chosen values conflict, if the first
// directory would lose values that it knew to be chosen, or if its on-disk state machines may be
// behind a checkpoint that is needed.
Result<std::vector<MergedGroup>> MergeGroups(const Survivors& survivors,
                                             const ForceNewClusterOptions& options);

}  // namespace synod::offline
