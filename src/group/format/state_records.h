// What the log holds of a group beside its votes, members and checkpoint.
#pragma once

#include <cstdint>
#include <string>

#include "synod/types.h"

namespace synod {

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

}  // namespace synod
