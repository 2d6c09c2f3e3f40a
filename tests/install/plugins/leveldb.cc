// Uses the installed plugin.
#include <synod/plugins/leveldb.h>
#include <synod/synod.h>

#include <utility>

namespace {

struct Swapper final : synod::LevelDbStateMachine {
  synod::Result<std::string> Apply(const synod::Command& command, synod::Keys& keys) override {
    std::string old = keys.Get("value").value_or("");
    keys.Put("value", std::string(command.value));
    return old;
  }
};

}  // namespace

int main(int /*argc*/, char** argv) {
  const synod::Smid smid{1};
  synod::Options options;
  options.node_id = synod::NodeId{1};
  options.members = {{options.node_id, argv[1]}};
  options.data_dir = "data";
  synod::RegisterLevelDbStateMachine(options, smid,
                                     [](synod::GroupId) { return std::make_unique<Swapper>(); });
  const auto node = synod::PNode::Start(std::move(options)).value();
  if (!node->Propose(synod::GroupId{0}, smid, "first").ok()) return 1;
  return node->Propose(synod::GroupId{0}, smid, "second").value().result == "first" ? 0 : 1;
}
