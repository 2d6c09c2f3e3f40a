// What a plugin runs beside a node.
#pragma once

#include <functional>
#include <memory>

#include "synod/export.h"
#include "synod/status.h"

namespace synod {

struct Options;
class PNode;

// Starts and stops with one node, which owns it. No method may throw.
class SYNOD_EXPORT Extension {
 public:
  virtual ~Extension() = default;

  // The last step of PNode::Start, which a failure fails. `node` may be used until OnStop returns.
  virtual Status OnStart(PNode& node) = 0;

  // Called once, even if OnStart has failed or was not reached. It comes after the node has
  // stopped, unless the PNode is destroyed in one of its own callbacks.
  virtual void OnStop() = 0;
};

// Called at the beginning of PNode::Start, with the options that the node will use. It may change
// them. The data directory is not the node's yet, so it must touch nothing there.
using ExtensionFactory = std::function<Result<std::unique_ptr<Extension>>(Options&)>;

}  // namespace synod
