#pragma once

#include <cstdint>
#include <vector>

namespace synod {

// Which cluster the files of a group's on-disk state machines must come from.
struct Provenance {
  // What to do with data that does not name its cluster.
  enum class Unnamed : std::uint8_t { kTrust, kReplace, kRefuse };

  std::uint64_t cluster_id = 0;
  Unnamed unnamed = Unnamed::kTrust;

  // In a forced new cluster, data of the former clusters is this cluster's past. Data of any other
  // is replaced and not refused, as a restore from a backup expects.
  bool forced = false;
  std::vector<std::uint64_t> former_clusters{};
};

}  // namespace synod
