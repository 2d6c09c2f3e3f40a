#include "synod/cluster.h"

namespace synod {

std::string_view ToString(NodeState state) {
  switch (state) {
    case NodeState::kUnlisted:
      return "unlisted";
    case NodeState::kActive:
      return "active";
    case NodeState::kDead:
      return "dead";
    case NodeState::kLeaving:
      return "leaving";
    case NodeState::kRetired:
      return "retired";
  }
  return "unknown";
}

std::string_view ToString(MoveReason reason) {
  switch (reason) {
    case MoveReason::kUnfinished:
      return "unfinished";
    case MoveReason::kDeadVoter:
      return "dead_voter";
    case MoveReason::kMissingVoter:
      return "missing_voter";
    case MoveReason::kLeavingNode:
      return "leaving_node";
    case MoveReason::kSurplus:
      return "surplus";
    case MoveReason::kZones:
      return "zones";
    case MoveReason::kBalance:
      return "balance";
    case MoveReason::kMaster:
      return "master";
  }
  return "unknown";
}

}  // namespace synod
