// Who holds a group, and how that changes. docs/membership.md explains each operation.
#pragma once

#include <cstdint>
#include <vector>

#include "synod/types.h"

namespace synod {

// At most 64 nodes in all.
struct GroupMembers {
  std::vector<NodeId> voters{};     // Sorted.
  std::vector<NodeId> observers{};  // Sorted. They learn, read and forward, and never vote.

  // 1 for a group's first members, and one more after each change. Zero until they are known.
  std::uint64_t version = 0;

  friend bool operator==(const GroupMembers&, const GroupMembers&) = default;
};

// A change names a goal. Asking for one that is already reached succeeds and changes nothing, so a
// call that has failed can simply be repeated.
struct MemberChange {
  // The numbers are stable.
  enum class Kind : std::uint8_t {
    kAddObserver = 1,
    kAddVoter = 2,
    kPromote = 3,
    kDemote = 4,
    kRemove = 5,
    kReplace = 6,
    kReadmit = 7,
  };

  // The node must be running; see Options::join. One that votes already goes on voting.
  static MemberChange AddObserver(NodeId node) { return {Kind::kAddObserver, node}; }

  // AddObserver, and then Promote.
  static MemberChange AddVoter(NodeId node) { return {Kind::kAddVoter, node}; }

  // Makes an observer a voter, once it has caught up.
  static MemberChange Promote(NodeId node) { return {Kind::kPromote, node}; }
  static MemberChange Demote(NodeId node) { return {Kind::kDemote, node}; }
  static MemberChange Remove(NodeId node) { return {Kind::kRemove, node}; }

  // `by` observes until it has caught up, and then takes the place of `node` in one step.
  // It must not vote already.
  static MemberChange Replace(NodeId node, NodeId by) { return {Kind::kReplace, node, by}; }

  // Gives a member that has lost its data directory its place back; see Options::auto_readmit.
  static MemberChange Readmit(NodeId node) { return {Kind::kReadmit, node}; }

  Kind kind = Kind::kAddObserver;
  NodeId node{};
  NodeId replacement{};
};

// How far a change to all groups has got.
struct ChangeProgress {
  std::uint64_t groups_done = 0;
  std::uint64_t groups = 0;
};

}  // namespace synod
