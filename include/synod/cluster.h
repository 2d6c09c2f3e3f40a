// A cluster as a whole: its nodes, where its groups are, and what is moving. docs/placement.md
// explains the rules. Later releases add fields at the end.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "synod/export.h"
#include "synod/members.h"
#include "synod/status.h"
#include "synod/types.h"

namespace synod {

// Where a group is.
struct GroupLocation {
  GroupMembers members{};
  NodeId master{};  // Zero while none is known.
};

// What the cluster's roster says of a node. The numbers are stable.
enum class NodeState : std::uint8_t {
  kUnlisted = 0,  // There is no roster, or the node has yet to be entered.
  kActive = 1,    // It gets its share of the groups.
  kDead = 2,      // Silent for Options::replace_after. It is active again if it returns.
  kLeaving = 3,   // PNode::Decommission is emptying it.
  kRetired = 4,   // It has been decommissioned, and no node listens to it any more.
};

// Why a replica moves, with the most urgent first. The numbers are stable.
enum class MoveReason : std::uint8_t {
  kUnfinished = 1,    // An earlier move is completed or undone.
  kDeadVoter = 2,     // `from` is dead.
  kMissingVoter = 3,  // The group has fewer voters than Options::replicas.
  kLeavingNode = 4,   // `from` is being decommissioned.
  kSurplus = 5,       // The group has more voters than Options::replicas.
  kZones = 6,         // Its voters can be spread over zones better.
  kBalance = 7,       // `from` holds more groups than `to`.
  kMaster = 8,        // No replica moves: another voter is to lead.
};

// Their names, such as "active" and "dead_voter".
SYNOD_EXPORT std::string_view ToString(NodeState state);
SYNOD_EXPORT std::string_view ToString(MoveReason reason);

struct ClusterNode {
  NodeId id;
  std::string address{};  // Empty while it is not known.
  std::string zone{};
  NodeState state = NodeState::kUnlisted;
  std::string release{};  // As it last reported, like the next one.
  std::uint64_t application_version = 0;

  bool up = false;  // The node that was asked hears it.

  // Unless it is up: for how long no node that has answered has heard it. Empty if none of those
  // has heard it since its own start.
  std::optional<std::chrono::milliseconds> down_for{};

  // The groups that list it as a member, and those that it leads.
  std::uint64_t groups = 0;
  std::uint64_t masters = 0;

  // The rest is known only if it has answered. Release 1.0 does not.
  bool answered = false;
  Status ready{};  // As in NodeStatus, like the next four.
  Status disk{};
  Status safe_to_stop{};
  std::uint32_t master_priority = 0;
  std::uint64_t log_bytes = 0;
  std::uint64_t disk_free_bytes = 0;
  std::uint32_t replicas_option = 0;  // Its Options::replicas.
  std::uint64_t left_groups = 0;      // Groups that it has left, and whose data it still keeps.
};

struct ClusterGroup {
  GroupId id;
  GroupMembers members{};  // Their version is zero if no node that has answered holds the group.
  NodeId master{};         // Zero if no node that has answered leads it.

  // Its commands since it began. Two readings give its rate.
  std::uint64_t commands = 0;

  // The first member whose replica has stopped, is failing or is damaged, and why.
  NodeId troubled_node{};
  Status trouble{};

  // The voters that run without the data directory by which it knows them. They have no vote.
  std::vector<NodeId> awaiting_readmission{};
};

// A step of placement. One of the nodes is zero if a voter is only added or only removed.
struct ReplicaMove {
  GroupId group;
  NodeId from{};
  NodeId to{};
  MoveReason reason = MoveReason::kBalance;
};

struct ClusterEvent {
  std::chrono::system_clock::time_point time;
  NodeId reporter;
  std::string text;  // For people.
};

struct PlacementStatus {
  // In force for the whole cluster. With zero `replicas`, nothing moves unasked.
  std::uint32_t replicas = 0;
  std::chrono::milliseconds replace_after{};
  bool paused = false;

  // The node that decides on moves, which is the master of group 0. The rest is its word. Zero if
  // it has not answered, or has nothing to place.
  NodeId coordinator{};
  std::vector<ReplicaMove> moves{};  // Under way.
  std::uint64_t moves_left = 0;      // Planned, with those under way.
  std::uint64_t moves_done = 0;      // Since it became the coordinator.
  Status obstacle{};                 // What keeps it from doing all that it should.
};

struct ClusterStatus {
  std::vector<ClusterNode> nodes{};    // Sorted, like the groups.
  std::vector<ClusterGroup> groups{};  // Every fixed group, and the created ones.
  PlacementStatus placement{};
  std::vector<ClusterEvent> events{};  // The latest, oldest first.

  // NotReady if the nodes that have not answered may hold created groups that `groups` lacks.
  Status complete{};
};

}  // namespace synod
