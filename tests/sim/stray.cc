#include "sim/stray.h"

#include <utility>

#include "sim/config.h"

namespace synod::sim {
namespace {

class Forgetful final : public StateMachine {
 public:
  Result<std::string> Execute(const Command& /*command*/) override { return std::string(); }
  Status Restore(SnapshotReader& /*in*/) override { return Status::Ok(); }
};

}  // namespace

Stray::Stray(Options options, World& world, Network& network, test::SimFileSystem& files, bool twin,
             std::function<void()> after_task)
    : process_(std::make_shared<Process>(world, hardware_, std::move(after_task))) {
  for (Member& member : options.members) {
    if (twin && member.id == options.node_id) member.address = Network::kTwinAddress;
  }
  options.state_machines.clear();
  for (std::uint64_t smid = 1; smid <= kSmids; ++smid) {
    options.RegisterStateMachine(Smid{smid}, [](GroupId) { return std::make_unique<Forgetful>(); });
  }
  transport_ = std::make_unique<SimTransport>(
      network, options.node_id, options.members, process_->network, [] { return true; }, twin);
  auto opened = Node::Open(std::move(options),
                           process_->MakeRuntime(files, *transport_, world.random().Next(), {}));
  if (!opened.ok()) return;
  node_ = std::move(opened).value();
  api_ = &node_->api();
}

Stray::~Stray() {
  if (node_) static_cast<void>(process_->StopCleanly(*node_, *transport_));
  process_->Kill();
}

}  // namespace synod::sim
