// The nodes over which groups are placed, and the settings for that.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "storage/log.h"
#include "synod/cluster.h"

namespace synod {

inline constexpr std::size_t kMaxZoneBytes = 63;
inline constexpr std::size_t kMaxRetiredNodes = 2048;  // The earliest are forgotten.

inline constexpr const char* kRetiredNode =
    "this node has been decommissioned, and no other listens to it. Switch it off, or start it "
    "with a new id and an empty directory";

// It changes through the log of kRosterGroup, and every node stores the latest that it has heard.
struct ClusterRoster {
  struct Node {
    NodeState state = NodeState::kActive;  // Or kDead or kLeaving.
    std::string zone{};

    friend bool operator==(const Node&, const Node&) = default;
  };

  std::uint64_t cluster = 0;  // A cluster that is forced from this one starts without a roster.
  std::uint64_t version = 0;  // Zero while there is none.
  std::uint32_t replicas = 0;
  std::chrono::milliseconds replace_after{};
  bool paused = false;
  std::map<NodeId, Node> nodes{};
  std::vector<NodeId> retired{};  // In the order in which they were.

  NodeState StateOf(NodeId node) const;
  void Retire(NodeId node);

  friend bool operator==(const ClusterRoster&, const ClusterRoster&) = default;
};

std::string EncodeRoster(const ClusterRoster& roster);
std::optional<ClusterRoster> DecodeRoster(std::string_view bytes);  // Null if it is malformed.

Record RosterRecord(std::string encoded);
Result<std::string> LoadRoster(Log& log);  // Encoded. Empty if there is none.

}  // namespace synod
