#pragma once

#include <cstddef>

#include "node/control/node_resources.h"
#include "node/groups/group_table.h"
#include "synod/pnode.h"

namespace synod {

// Why every call fails once its node has halted.
inline Status NodeStopped() { return {StatusCode::kStopped, "the node has stopped"}; }

// Says why the node refuses a call before it reaches any queue or other node. Such a refusal is
// definite. Those that depend on a group's queue are made by that queue, as in Committer::Submit.
// Thread-safe.
class CallChecks {
 public:
  // The references must outlive it.
  CallChecks(const NodeResources& node, const GroupTable& groups) : node_(node), groups_(groups) {}

  // Whether there may be such a group.
  Status ForGroup(GroupId id) const;

  // These also need this node's directory to be fit for use. `bytes` is the size of the value or
  // query.
  Status ForCall(GroupId id) const;
  Status ForValue(GroupId id, std::size_t bytes) const;

  // This node's replica of a group that has passed ForCall. Null if calls cannot use one.
  GroupPin Replica(GroupId id) const;

  // For a call on that replica.
  Status ForRead(Consistency consistency) const;

 private:
  const NodeResources& node_;
  const GroupTable& groups_;
};

Status CheckRequestId(const ProposeOptions& options);

}  // namespace synod
