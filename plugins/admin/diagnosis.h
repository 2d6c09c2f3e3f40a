// What is wrong with a group, in words for an operator.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "synod/node_status.h"
#include "synod/types.h"

namespace synod::admin {

// The worst first.
enum class ProblemKind : std::uint8_t {
  kDirectory,
  kStopped,
  kRetrying,
  kStalled,
  kNoMaster,
  kNotMember,
  kDivergent,
  kDamaged,
  kExecutingBehind,
  kReplicaDown,
  kSlowDisk,
  kReplicaLagging,
  kLogPinned,
};

inline constexpr std::array<std::string_view, 13> kProblemNames{
    "directory",  "stopped",         "retrying",  "stalled",          "no_master",
    "not_member", "divergent",       "damaged",   "executing_behind", "replica_down",
    "slow_disk",  "replica_lagging", "log_pinned"};

struct Problem {
  ProblemKind kind;
  std::string message;
  std::string advice;
  std::string command;  // Holds no text but ours and numbers, so it is safe to paste.

  // The group serves no calls on this node.
  bool critical() const { return kind <= ProblemKind::kNoMaster; }
};

// Why the node takes no part with its data directory, if so. It may have no group to show that.
std::vector<Problem> DiagnoseDirectory(const NodeStatus& node);

// The problems of group `id` as node `self` sees them, the worst first. `stalled` is how long it
// has had chosen instances to execute and has finished none.
std::vector<Problem> Diagnose(GroupId id, const GroupStatus& group, NodeId self,
                              const NodeStatus& node, std::chrono::seconds stalled);

}  // namespace synod::admin
