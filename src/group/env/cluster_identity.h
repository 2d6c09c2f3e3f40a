#pragma once

#include <cstdint>
#include <vector>

namespace synod {

// Which cluster the data directory belongs to, and how it came to. Set by the loop. Loop only.
struct ClusterIdentity {
  std::uint64_t id = 0;                     // Zero until it is known.
  bool founder = false;                     // The cluster began with this data directory.
  std::vector<std::uint64_t> former_ids{};  // Of the clusters from whose log this one was forced.
  bool log_was_set_aside = false;           // The data directory has had another log.
};

}  // namespace synod
