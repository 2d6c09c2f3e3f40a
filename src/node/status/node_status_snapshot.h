#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "base/time.h"
#include "synod/node_status.h"

namespace synod {

// A round takes a new snapshot once the last one is this old.
inline constexpr Duration kSnapshotInterval = std::chrono::milliseconds(20);

// What the loop last told other threads of the node and its peers.
struct NodeStatusSnapshot {
  Time at{};
  std::uint64_t cluster_id = 0;
  std::string why_not_founded{};  // As in NodeView.
  std::string address{};
  bool disk_stalled = false;
  Status disk_speed{};  // Why the disk counts as slow, if it does.
  Status directory{};
  Status clock{};
  std::uint64_t scrubs = 0;
  std::vector<PeerStatus> peers{};

  // What placement needs to know of each of `peers`.
  struct Standing {
    bool steady = false;        // As in PeerView.
    std::uint64_t changes = 0;  // As in its heartbeats.
    std::uint32_t fewest_members = 0;
  };
  std::vector<Standing> standings{};
  std::uint64_t changes = 0;  // This node's own.

  // NotMember while groups list the node by a directory that it has lost, and NotReady until it has
  // heard whether they do.
  Status seats{};

  Status safe_to_stop{StatusCode::kNotReady, "the node is starting"};
};

}  // namespace synod
