// Uses the installed plugin.
#include <synod/plugins/admin.h>

#include <utility>

int main(int /*argc*/, char** argv) {
  synod::Options options;
  options.node_id = synod::NodeId{1};
  options.members = {{options.node_id, argv[1]}};
  options.data_dir = "data";
  const auto node = synod::PNode::Start(std::move(options));
  const auto server = synod::AdminServer::Start(*node.value(), {.address = "127.0.0.1:0"});
  return server.value()->address().starts_with("127.0.0.1:") ? 0 : 1;
}
