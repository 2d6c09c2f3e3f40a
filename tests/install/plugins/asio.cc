// Uses the installed plugin.
#include <synod/plugins/asio.h>

#include <asio/io_context.hpp>
#include <utility>

int main(int /*argc*/, char** argv) {
  synod::Options options;
  options.node_id = synod::NodeId{1};
  options.members = {{options.node_id, argv[1]}};
  options.data_dir = "data";
  const auto node = synod::PNode::Start(std::move(options));
  asio::io_context io;
  bool done = false;
  synod::AsioNode(*node.value(), io.get_executor())
      .WaitFor(synod::GroupId{0}, {}, [&](synod::Result<synod::Position> at) { done = at.ok(); });
  io.run();
  return done ? 0 : 1;
}
