// The checker's view of each state machine: what it holds, and which calls it may be given.
#include <algorithm>

#include "sim/checker.h"

namespace synod::sim {

void Checker::OnEnter(const MachineId& id) {
  if (++replicas_[{id.node, id.group}].visitors == 1) return;
  Require(false, id.Name(), " was called during another call on its group");
}

void Checker::OnLeave(const MachineId& id) { --replicas_[{id.node, id.group}].visitors; }

void Checker::OnCreated(const MachineId& id) {
  Replica& replica = replicas_[{id.node, id.group}];
  replica.executed_before_reload = std::max(replica.executed_before_reload, replica.executed);
  MachineOf(id) = {};
  Recount(id.node, id.group);
}

void Checker::OnCreatedOnDisk(const MachineId& id) {
  MachineOf(id) = {.on_disk = true, .condition = Machine::Condition::kUnopened};
}

void Checker::OnOpened(const MachineId& id, Position position, std::uint64_t count,
                       const std::string& result) {
  if (WasWiped(id.node)) releases_.OnStateOutlivesLog(id.node, id.group, position);
  Adopt(id, position, count, result);
}

void Checker::OnFoundDamaged(const MachineId& id) {
  MachineOf(id).condition = Machine::Condition::kTorn;
}

void Checker::OnRestoreBegin(const MachineId& id) {
  Machine& machine = MachineOf(id);
  Require(machine.condition != Machine::Condition::kUnopened, id.Name(),
          " was used before StoredPosition");
  machine.condition = Machine::Condition::kTorn;
  machine.batch_open = false;
}

void Checker::OnRestored(const MachineId& id, Position position, std::uint64_t count,
                         const std::string& result) {
  Require(
      count >= MachineOf(id).count || Excuse(replicas_[{id.node, id.group}].state_damaged,
                                             "a damaged machine is restored to an earlier state"),
      id.Name(), " was restored to an earlier state");
  MachineOf(id).batch_instance = 0;
  Adopt(id, position, count, result);
}

void Checker::OnPoisonExecuted(const MachineId& id) {
  Machine& machine = MachineOf(id);
  if (machine.on_disk && !machine.batch_open) machine.batch_instance = 0;
}

void Checker::OnEndBatch(const MachineId& id) {
  Machine& machine = MachineOf(id);
  RequireSound(id);
  // A start may find the machine with all its commands of an instance, and no end to their batch.
  if (!machine.batch_open && machine.batch_instance != 0) {
    Require(false, id.Name(), " was told to end a batch that has no command");
  }
  machine.batch_open = false;
}

void Checker::OnSave(const MachineId& id) {
  RequireSound(id);
  Require(!MachineOf(id).batch_open, id.Name(), " was saved before the end of its batch");
}

void Checker::OnQuery(const MachineId& id) { RequireSound(id); }

Checker::Machine& Checker::MachineOf(const MachineId& id) {
  return replicas_[{id.node, id.group}].machines[id.smid];
}

void Checker::RequireSound(const MachineId& id) {
  const Machine::Condition condition = MachineOf(id).condition;
  if (condition == Machine::Condition::kSound) return;
  Require(false, id.Name(), " was used before ",
          condition == Machine::Condition::kTorn ? "its unfinished restore was repeated"
                                                 : "StoredPosition");
}

void Checker::Adopt(const MachineId& id, Position position, std::uint64_t count,
                    const std::string& result) {
  Group& group = groups_[id.group];
  const std::vector<std::size_t>& indexes = group.indexes[id.smid];
  const bool agrees = count == CountWithin(indexes, LengthThrough(group, position)) &&
                      (count == 0 || group.history[indexes[count - 1]].result == result);
  Require(agrees, id.Name(), " holds a state that is not the history at ", position.instance, ".",
          position.index);
  if (!agrees) return;
  Machine& machine = MachineOf(id);
  machine.condition = Machine::Condition::kSound;
  machine.count = count;
  Recount(id.node, id.group);
}

// Returns the place in the history of the command that the machine is due next.
std::size_t Checker::BeginCommand(const MachineId& id, Position position) {
  RequireSound(id);
  Group& group = groups_[id.group];
  Replica& replica = replicas_[{id.node, id.group}];
  Machine& machine = replica.machines[id.smid];
  const std::vector<std::size_t>& indexes = group.indexes[id.smid];
  const bool repeats =
      machine.count > 0 && position <= group.history[indexes[machine.count - 1]].position;
  for (const auto& [smid, other] : replica.machines) {
    if (!other.batch_open || other.batch_instance == position.instance) continue;
    Require(false, MachineId{id.node, id.group, smid}.Name(),
            " was not told of the end of its batch");
  }
  if (repeats) Require(false, id.Name(), " was given instance ", position.instance, " again");
  if (machine.on_disk) {
    if (!machine.batch_open && machine.batch_instance == position.instance) {
      Require(false, id.Name(), " was given a command after the end of its batch");
    }
    machine.batch_open = true;
    machine.batch_instance = position.instance;
  }
  return machine.count < indexes.size() ? indexes[machine.count] : group.history.size();
}

// The longest start of the history of which no machine on the node lacks anything.
std::size_t Checker::Recount(NodeId node, GroupId id) {
  const Group& group = groups_[id];
  Replica& replica = replicas_[{node, id}];
  std::size_t length = group.history.size();
  for (const auto& [smid, indexes] : group.indexes) {
    const std::uint64_t count = replica.machines[smid].count;
    if (count < indexes.size()) length = std::min(length, indexes[count]);
  }
  return replica.executed = length;
}

bool Checker::HasOpenBatch(NodeId node, GroupId group) {
  return std::ranges::any_of(replicas_[{node, group}].machines,
                             [](const auto& machine) { return machine.second.batch_open; });
}

}  // namespace synod::sim
