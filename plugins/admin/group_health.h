// How each group of the cluster is, as far as a census shows.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string_view>

#include "synod/cluster.h"

namespace synod::admin {

// The worst first. A group has the first that fits.
enum class GroupHealth : std::uint8_t {
  kUnknown,     // No node that has answered holds it.
  kNoMajority,  // It has no master, and too few voters that work to elect one.
  kFailing,     // A replica has stopped, is being retried or is damaged.
  kNoMaster,
  kDegraded,  // A member does not work, or it has fewer voters than it should.
  kMoving,
  kHealthy,
};

inline constexpr std::array<std::string_view, 7> kHealthNames{
    "unknown", "no_majority", "failing", "no_master", "degraded", "moving", "healthy"};

inline std::string_view NameOf(GroupHealth health) {
  return kHealthNames[static_cast<std::size_t>(health)];
}

inline bool IsTrouble(GroupHealth health) { return health < GroupHealth::kMoving; }

bool HasMember(const ClusterGroup& group, NodeId node);

// A disk that is full or slow still votes.
bool HasFailedDisk(const ClusterNode& node);

// It is up, and has not answered the census.
inline bool IsSilent(const ClusterNode& node) { return node.up && !node.answered; }

inline bool RunsFirstRelease(const ClusterNode& node) { return node.release == "1.0"; }

// The nodes that have lost their directories, with the number of groups that have yet to readmit
// each.
std::map<NodeId, std::uint64_t> CountAwaitedReadmissions(const ClusterStatus& cluster);

class GroupJudge {
 public:
  // `cluster` must outlive it.
  explicit GroupJudge(const ClusterStatus& cluster);

  GroupHealth Judge(const ClusterGroup& group) const;

  // Whether it has a master, and a majority that has just shown that it can vote.
  bool Serves(const ClusterGroup& group) const;

  // One that the cluster does not list counts as down.
  const ClusterNode& Node(NodeId id) const;
  bool Works(NodeId id) const { return Node(id).up && !HasFailedDisk(Node(id)); }
  bool Votes(NodeId id, const ClusterGroup& group) const;

 private:
  const ClusterStatus& cluster_;
  const ClusterNode stranger_{};
  std::set<GroupId> moving_;
};

}  // namespace synod::admin
