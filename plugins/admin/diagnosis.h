// What is wrong with a group, in words for an operator.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "synod/node_status.h"
#include "synod/types.h"

namespace synod::admin {

// The worst first.
enum class ProblemKind : std::uint8_t {
  kStopped,
  kRetrying,
  kNoMaster,
  kNotMember,
  kExecutingBehind,
  kReplicaDown,
  kReplicaLagging,
  kLogPinned,
};

inline constexpr std::array<std::string_view, 8> kProblemNames{
    "stopped",          "retrying",     "no_master",       "not_member",
    "executing_behind", "replica_down", "replica_lagging", "log_pinned"};

struct Problem {
  ProblemKind kind;
  std::string message;
  std::string advice;
  std::string command;  // Holds no text but ours and numbers, so it is safe to paste.

  // The group serves no calls on this node.
  bool critical() const { return kind <= ProblemKind::kNoMaster; }
};

// The problems of group `id` as node `self` sees them, the worst first.
std::vector<Problem> Diagnose(GroupId id, const GroupStatus& group, NodeId self,
                              const NodeStatus& node);

}  // namespace synod::admin
