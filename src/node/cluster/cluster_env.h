#pragma once

#include <memory>
#include <utility>

#include "node/routing/routing.h"

namespace synod {

// What the work on the whole cluster uses of its node. That work looks at every group, so it keeps
// off the loop, and has only what is thread-safe. All of it outlives the parts that use it.
struct ClusterEnv {
  NodeResources& node;
  const NodeControl& control;
  const GroupTable& groups;
  Routing& routing;
  SerialExecutor& strand;  // The coordinator runs on it.

  NodeId self() const { return node.options.node_id; }
  Duration lease() const { return node.options.lease; }
  Time Now() const { return node.runtime.clock.Now(); }
  NodeStatusSnapshot snapshot() const { return control.status.snapshot(); }
  std::shared_ptr<const ClusterRoster> roster() const { return control.roster.roster(); }
};

}  // namespace synod
