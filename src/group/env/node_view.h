#pragma once

#include <string>

#include "instance/context.h"

namespace synod {

// What a group needs to know of the other nodes beyond what the protocol does. Loop only.
class NodeView : public PeerView {
 public:
  // The start from which `node` was last heard.
  virtual StartId StartOf(NodeId node) const = 0;

  // Whether both `node` and this node have Options::auto_readmit.
  virtual bool MayReadmit(NodeId node) const = 0;

  // Whether `node` is being decommissioned, or has been. It may then take no new seat or vote.
  virtual bool IsLeaving(NodeId node) const = 0;

  // For error messages. Each is empty if there is nothing to say, and else starts with ": ".
  virtual std::string WhyIgnored(NodeId node) const = 0;
  virtual std::string WhyNotFounded() const = 0;
};

}  // namespace synod
