// What the log holds of a group beside its votes, members and checkpoint.
#pragma once

#include <cstdint>
#include <string>

#include "synod/types.h"

namespace synod {

// The master of this group places all groups, and its membership holds the cluster's roster.
inline constexpr GroupId kRosterGroup{0};

// From here on, ids name the logs of groups that have left a node and may return. See LogIds.
inline constexpr GroupId kFirstLaterLog{std::uint64_t{1} << 62};

// Groups made at run time have ids in this range. Higher ones name the node's own records.
inline constexpr GroupId kFirstCreatedGroup{std::uint64_t{2} << 62};
inline constexpr GroupId kLastCreatedGroup{(std::uint64_t{3} << 62) - 1};

// Whether a group's on-disk state machines are known to have their data from this log's cluster.
enum class Vetting : std::uint8_t { kNotBegun, kPending, kDone };

// What a replica remembers of its own state across restarts.
struct StateRecord {
  // The state is known not to hold the first so many of Membership::skipped.
  std::uint64_t honored_skips = 0;

  // Why the state is wrong, and must neither be used nor changed until it is rebuilt. Or empty.
  std::string quarantine{};
};

// What has become of the files of a group's on-disk state machines since it left this node. The
// numbers are stored.
enum class MachineFiles : std::uint8_t { kNone = 0, kToDelete = 1, kKept = 2 };

}  // namespace synod
