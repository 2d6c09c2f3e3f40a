#pragma once

#include "node/control/damage_watch.h"
#include "node/control/node_control.h"
#include "node/control/node_resources.h"
#include "node/groups/group_table.h"
#include "storage/log.h"
#include "synod/node_status.h"

namespace synod {

// Puts a node's status together, and keeps its gauges up to date. It works off the loop, so that it
// still reports when the loop is stuck. Thread-safe.
class StatusReader {
 public:
  // The references must outlive it. It uses only the thread-safe methods of `control`.
  StatusReader(const NodeResources& node, const NodeControl& control, const DamageWatch& damage,
               const GroupTable& groups, const Log& log)
      : node_(node), control_(control), damage_(damage), groups_(groups), log_(log) {}

  NodeStatus status() const;

  // From now on and until the node halts, if it has Metrics.
  void StartGauges() const;

 private:
  Status Readiness(const NodeStatusSnapshot& snapshot) const;
  void RecordGauges() const;

  const NodeResources& node_;
  const NodeControl& control_;
  const DamageWatch& damage_;
  const GroupTable& groups_;
  const Log& log_;
};

}  // namespace synod
