#pragma once

#include <memory>
#include <utility>

#include "node/api/extensions.h"
#include "node/api/node.h"
#include "node/api/node_host.h"
#include "synod/pnode.h"

namespace synod {

class PNode::Impl {
 public:
  Impl(Node& served, std::unique_ptr<NodeHost> owner) : node(served), host(std::move(owner)) {}

  Node& node;
  std::unique_ptr<NodeHost> host;          // Owns the node. Null in Node::api.
  std::shared_ptr<Extensions> extensions;  // Null if `host` is.
};

}  // namespace synod
