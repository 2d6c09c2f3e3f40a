#include "bench/replica.h"

#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>

#include "bench/messages.h"

namespace bench {
namespace {

constexpr std::chrono::seconds kCatchUp{60};

class LedgerMachine final : public synod::StateMachine {
 public:
  synod::Result<std::string> Execute(const synod::Command& command) override {
    // The digest ties values to positions. This ties positions to the order of execution.
    if (command.position <= last_) throw std::logic_error("a value was executed out of order");
    last_ = command.position;
    ledger_.Add(command.position, command.value);
    return std::string();
  }

  Ledger ledger() const { return ledger_; }

 private:
  synod::Position last_;
  Ledger ledger_;
};

template <typename T>
T ValueOrThrow(synod::Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return std::move(result).value();
}

std::vector<std::uint64_t> ListLed(const synod::PNode& node) {
  std::vector<std::uint64_t> led;
  for (std::uint64_t group = 0; group < node.group_count(); ++group) {
    if (node.IsMaster(synod::GroupId{group})) led.push_back(group);
  }
  return led;
}

Ledgers ListExecuted(synod::PNode& node) {
  Ledgers executed;
  for (std::uint64_t group = 0; group < node.group_count(); ++group) {
    executed[group] = ValueOrThrow(node.ReadWith<LedgerMachine>(
        synod::GroupId{group}, kLedgerSmid,
        [](const LedgerMachine& machine) { return machine.ledger(); }, {.timeout = kCatchUp}));
  }
  return executed;
}

nlohmann::json Answer(synod::PNode& node, const nlohmann::json& request) {
  const auto verb = request.at("do").get<std::string>();
  if (verb == "list_led") return ListLed(node);
  if (verb == "load") return RunLoad(node, request.at("load").get<Load>());
  if (verb == "list_executed") return ListExecuted(node);
  throw std::logic_error("unknown request " + verb);
}

}  // namespace

void RunReplica(synod::Options options) {
  options.RegisterStateMachine(kLedgerSmid,
                               [](synod::GroupId) { return std::make_unique<LedgerMachine>(); });
  const std::unique_ptr<synod::PNode> node = ValueOrThrow(synod::PNode::Start(std::move(options)));
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << Answer(*node, nlohmann::json::parse(line)).dump() << '\n' << std::flush;
  }
}

}  // namespace bench
