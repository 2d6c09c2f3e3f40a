// The calls that an operator makes about one node, from any node.
#pragma once

#include <memory>

#include "node/cluster/operation.h"

namespace synod {

// PNode describes these. Each ends its operation.
void Decommission(const std::shared_ptr<Operation>& operation, NodeId node);
void Recommission(const std::shared_ptr<Operation>& operation, NodeId node);
void SetPaused(const std::shared_ptr<Operation>& operation, bool paused);
void Drain(const std::shared_ptr<Operation>& operation, NodeId node, bool undo);
void DropLeftGroups(const std::shared_ptr<Operation>& operation, NodeId node);

}  // namespace synod
