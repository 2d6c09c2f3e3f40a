#pragma once

#include <cstdint>
#include <string>

#include "base/bytes.h"
#include "sim/host.h"

namespace synod::sim {

// Counts and hashes its values, and shows each command to the checker.
class Machine final : public StateMachine {
 public:
  struct Surroundings {
    NodeId node;
    World& world;
    Checker& checker;
    const Temper& temper;
    Process& process;
  };

  Machine(const Surroundings& around, GroupId group, Smid smid)
      : around_(around), group_(group), smid_(smid) {}

  Result<std::string> Execute(const Command& command) override {
    if (around_.temper.quick_group != group_) around_.process.Block(around_.temper.execute_cost);
    around_.checker.Require(command.group == group_, "a command went to another group's machine");
    if (around_.world.random().Chance(around_.temper.error_chance)) {
      around_.world.Count("fault: state machine error");
      around_.checker.OnContext(around_.node, command.context);
      return Status(StatusCode::kIoError, "a simulated fault");
    }
    hash_ = Hash(command.value, hash_);
    std::string result = Text(++count_, "/", hash_);
    around_.world.Print("node ", around_.node, " group ", group_, " executes ",
                        command.position.instance, ".", command.position.index, " in term ",
                        command.term, ": call ", command.value.substr(0, command.value.find(':')));
    around_.checker.OnExecute(around_.node, smid_, command, result);
    return result;
  }

  Result<std::string> Query(std::string_view /*query*/) const override { return Text(count_); }

 private:
  const Surroundings around_;
  const GroupId group_;
  const Smid smid_;
  std::uint64_t count_ = 0;
  std::uint64_t hash_ = 0;
};

}  // namespace synod::sim
