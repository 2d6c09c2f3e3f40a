// The smallest state machine: every node prints each line that is typed into any of them.

#include <synod/synod.h>

#include <iostream>
#include <memory>
#include <string>

#include "setup.h"

namespace {

constexpr synod::Smid kEcho{1};

class Echo final : public synod::StateMachine {
 public:
  // Runs on every node, in the same order, and again when a restarted node replays its log.
  synod::Result<std::string> Execute(const synod::Command& command) override {
    std::cout << "node " << command.proposer << " says: " << command.value << '\n' << std::flush;
    return std::string(command.value);
  }
};

}  // namespace

int main(int argc, char** argv) {
  auto options = samples::SetUp(argc, argv, "Replicates each line of standard input.");
  if (!options.ok()) return samples::Fail(options.status());
  const auto usable = samples::RefuseReplicas(options.value(), "those would print nothing");
  if (!usable.ok()) return samples::Fail(usable);
  options.value().RegisterStateMachine(kEcho,
                                       [](synod::GroupId) { return std::make_unique<Echo>(); });

  auto node = synod::PNode::Start(std::move(options).value());
  if (!node.ok()) return samples::Fail(node.status());
  const auto admin = samples::StartAdmin(*node.value());
  if (!admin.ok()) return samples::Fail(admin.status());

  for (std::string line; std::getline(std::cin, line);) {
    auto receipt = node.value()->Propose(synod::GroupId{0}, kEcho, line);
    if (!receipt.ok()) return samples::Fail(receipt.status());
    std::cerr << "echoed in instance " << receipt.value().position.instance << ": "
              << receipt.value().result << '\n';
  }
}
