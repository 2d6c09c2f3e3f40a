#pragma once

#include <cstddef>
#include <vector>

#include "node/control/node_resources.h"
#include "node/groups/group_table.h"
#include "synod/pnode.h"

namespace synod {

// Why every call fails once its node has halted.
inline Status NodeStopped() { return {StatusCode::kStopped, "the node has stopped"}; }

// Why a call fails whose created group has not come to this node.
Status NotOnThisNode(GroupId group);

// Finds the group that a call is for, or says why the node refuses the call before it reaches any
// queue. Such a refusal is definite. Those that depend on a group's queue are made by that queue,
// as in Committer::Submit. Thread-safe.
class CallChecks {
 public:
  // The references must outlive it.
  CallChecks(const NodeResources& node, const GroupTable& groups) : node_(node), groups_(groups) {}

  // Whether or not this node is a member.
  Result<GroupPin> ForAnyNode(GroupId id) const;

  // These also need this node to be a member, with a directory that is fit for use.
  Result<GroupPin> ForMember(GroupId id) const;
  Result<GroupPin> ForWait(GroupId id, Consistency consistency) const;

  // These need the state machine as well. `bytes` is the size of the value or query.
  Result<GroupPin> ForProposal(GroupId id, Smid smid, std::size_t bytes) const;
  Result<GroupPin> ForRead(GroupId id, Smid smid, std::size_t bytes, Consistency consistency) const;
  Result<GroupPin> ForNote(GroupId id, Smid smid, std::size_t bytes) const;

  // The groups in which this node can ask for `change`. It can ask for its own removal again, until
  // the others have taken over.
  Result<GroupPin> ForChange(GroupId id, const MemberChange& change) const;
  Result<std::vector<GroupPin>> ForChangeOfAll(const MemberChange& change) const;

 private:
  Result<GroupPin> ForMachine(GroupId id, Smid smid, std::size_t bytes) const;
  Status ReadRefusal(Consistency consistency) const;

  const NodeResources& node_;
  const GroupTable& groups_;
};

}  // namespace synod
