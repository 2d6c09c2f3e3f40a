#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "group/checkpoint_writer.h"
#include "group/host.h"
#include "synod/state_machine.h"

namespace synod {

using StateMachines = std::map<Smid, std::unique_ptr<StateMachine>>;

// Why a group cannot go on executing.
struct Fault {
  Status status;
  bool fatal;  // If not, the step may be tried again.
};

// A group's state machines. Every call of one goes through here, and no exception gets out.
// One thread at a time.
class MachineSet {
 public:
  MachineSet(StateMachines machines, const GroupContext& context);

  // Any thread.
  bool Has(Smid smid) const { return machines_.contains(smid); }
  bool any_on_disk() const;

  // Before anything else, and for each checkpoint from a peer: asks the on-disk machines where they
  // are, and restores those that `checkpoint`, if there is one, is ahead of.
  std::optional<Fault> Prepare(const Checkpoint* checkpoint);

  InstanceId LastInstance() const;  // Of the commands that any machine has.

  // Before each instance. Fails if a machine would skip this log's commands for ever.
  std::optional<Fault> CheckLead(InstanceId instance) const;

  // Leaves `result` alone if the machine already has the command.
  std::optional<Fault> Execute(Smid smid, const Command& command,
                               std::optional<std::string>& result);
  std::optional<Fault> EndBatch();

  Result<std::string> Visit(Smid smid, Function<Result<std::string>(StateMachine&)>& visitor);

  // Only between instances. On-disk machines give a snapshot only if `complete`.
  Status Freeze(bool complete, Capture& capture);

  // Only Has may follow.
  void Destroy();

 private:
  struct Machine {
    std::unique_ptr<StateMachine> object;
    OnDiskStateMachine* on_disk = nullptr;
    Position position{};  // Of the last command that it has.
    bool opened = false;
    bool in_batch = false;
  };

  std::optional<Fault> Restore(Smid smid, const Checkpoint& checkpoint);

  const GroupContext& context_;
  std::map<Smid, Machine> machines_;
};

}  // namespace synod
