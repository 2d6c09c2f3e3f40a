#include "group/machine_set.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "group/checkpoint_reader.h"

namespace synod {
namespace {

// No log holds this many instances, so only a refounding puts a machine that far ahead of one.
constexpr InstanceId kLongestLead = InstanceId{1} << 36;

bool IsFarAhead(Position position, InstanceId instance) {
  return position.instance > instance && position.instance - instance > kLongestLead;
}

Fault Foreign(Smid smid, Position position) {
  return {Error(StatusCode::kForeignDirectory, "the state machine of SMID ", smid,
                " is at instance ", position.instance, " of another cluster: move its files away"),
          /*fatal=*/true};
}

// An error may be tried again. An exception may have left the state machine half changed.
std::optional<Fault> Guard(Smid smid, std::string_view method, const auto& call) {
  try {
    Status status = call();
    if (status.ok()) return std::nullopt;
    return Fault{std::move(status), /*fatal=*/false};
  } catch (...) {
    return Fault{Error(StatusCode::kStateMachineError, method, " of SMID ", smid,
                       " threw: ", DescribeException()),
                 /*fatal=*/true};
  }
}

Status Named(Smid smid, std::string_view method, const auto& call) {
  const std::optional<Fault> fault = Guard(smid, method, call);
  if (!fault) return Status::Ok();
  if (fault->fatal) return fault->status;
  return Error(fault->status.code(), method, " of SMID ", smid, ": ", fault->status.message());
}

Fault Unregistered(Smid smid, InstanceId instance) {
  return {Error(StatusCode::kUnknownStateMachine, "instance ", instance, " is for SMID ", smid,
                ", which is not registered on this node"),
          /*fatal=*/true};
}

}  // namespace

MachineSet::MachineSet(StateMachines machines, const GroupContext& context) : context_(context) {
  for (auto& [smid, object] : machines) {
    auto* on_disk = dynamic_cast<OnDiskStateMachine*>(object.get());
    machines_[smid] = {std::move(object), on_disk};
  }
}

bool MachineSet::any_on_disk() const {
  return std::ranges::any_of(machines_, [](const auto& entry) { return entry.second.on_disk; });
}

InstanceId MachineSet::LastInstance() const {
  InstanceId last = 0;
  for (const auto& [smid, machine] : machines_) last = std::max(last, machine.position.instance);
  return last;
}

std::optional<Fault> MachineSet::Prepare(const Checkpoint* checkpoint) {
  for (auto& [smid, entry] : machines_) {
    Machine& machine = entry;
    if (machine.on_disk == nullptr || machine.opened) continue;
    std::optional<Fault> fault = Guard(smid, "StoredPosition", [&] {
      SYNOD_ASSIGN_OR_RETURN(machine.position, machine.on_disk->StoredPosition());
      return Status::Ok();
    });
    if (fault) return fault;
    machine.opened = true;
  }
  if (checkpoint == nullptr) return std::nullopt;
  for (const auto& [smid, machine] : machines_) {
    const bool old = machine.on_disk != nullptr && machine.position != Position{} &&
                     machine.position.instance < checkpoint->ledger().refounded_at;
    if (old && !checkpoint->manifest().machines.contains(smid)) {
      return Foreign(smid, machine.position);
    }
  }
  for (const auto& [smid, saved] : checkpoint->manifest().machines) {
    if (std::optional<Fault> fault = Restore(smid, *checkpoint)) return fault;
  }
  return EndBatch();  // One that needed no restore may have been interrupted in an instance.
}

std::optional<Fault> MachineSet::Restore(Smid smid, const Checkpoint& checkpoint) {
  const CheckpointManifest::Machine& saved = checkpoint.manifest().machines.at(smid);
  const auto found = machines_.find(smid);
  if (found == machines_.end()) {
    if (saved.position == Position{}) return std::nullopt;  // It never had a command.
    return Unregistered(smid, saved.position.instance);
  }
  Machine& machine = found->second;
  const bool trusted = machine.position.instance >= checkpoint.ledger().refounded_at &&
                       !IsFarAhead(machine.position, checkpoint.instance());
  const bool keeps_its_own = (machine.on_disk != nullptr && trusted) || !saved.saved;
  if (keeps_its_own && machine.position >= saved.position) return std::nullopt;
  if (!saved.saved) {
    return Fault{Error(StatusCode::kCorruption, "the state machine of SMID ", smid,
                       " is at instance ", machine.position.instance, ", but had made instance ",
                       saved.position.instance, " durable: it has lost data"),
                 /*fatal=*/true};
  }
  machine.position = {};
  machine.in_batch = false;
  CheckpointReader reader(context_.files, checkpoint, saved, context_.halted);
  std::optional<Fault> fault =
      Guard(smid, "Restore", [&] { return machine.object->Restore(reader); });
  if (const Status& failure = reader.failure(); !failure.ok()) {
    const bool damaged = failure.code() == StatusCode::kCorruption;
    if (damaged) {
      // Rare: a restore finds its checkpoint damaged.
      context_.host.ReportDamage(failure);
    }
    return Fault{failure, damaged || (fault && fault->fatal)};
  }
  if (!fault) machine.position = saved.position;
  return fault;
}

std::optional<Fault> MachineSet::CheckLead(InstanceId instance) const {
  for (const auto& [smid, machine] : machines_) {
    if (IsFarAhead(machine.position, instance)) return Foreign(smid, machine.position);
  }
  return std::nullopt;
}

std::optional<Fault> MachineSet::Execute(Smid smid, const Command& command,
                                         std::optional<std::string>& result) {
  const auto found = machines_.find(smid);
  if (found == machines_.end()) return Unregistered(smid, command.position.instance);
  Machine& machine = found->second;
  if (command.position <= machine.position) {
    // Rare: an on-disk machine already holds the command.
    return std::nullopt;
  }
  return Guard(smid, "Execute", [&] {
    SYNOD_ASSIGN_OR_RETURN(result, machine.object->Execute(command));
    machine.position = command.position;
    machine.in_batch = machine.on_disk != nullptr;
    return Status::Ok();
  });
}

std::optional<Fault> MachineSet::EndBatch() {
  for (auto& [smid, machine] : machines_) {
    if (!machine.in_batch) continue;
    OnDiskStateMachine& on_disk = *machine.on_disk;
    if (auto fault = Guard(smid, "EndBatch", [&] { return on_disk.EndBatch(); })) return fault;
    machine.in_batch = false;
  }
  return std::nullopt;
}

Result<std::string> MachineSet::Visit(Smid smid,
                                      Function<Result<std::string>(StateMachine&)>& visitor) {
  try {
    return visitor(*machines_.at(smid).object);
  } catch (...) {
    return Error(StatusCode::kStateMachineError, "the read threw: ", DescribeException());
  }
}

Status MachineSet::Freeze(bool complete, Capture& capture) {
  for (auto& entry : machines_) {
    const Smid smid = entry.first;
    Machine& machine = entry.second;
    const bool saved = complete || machine.on_disk == nullptr;
    capture.manifest.machines[smid] = {machine.position, machine.on_disk != nullptr, saved};
    if (!saved) continue;
    SYNOD_RETURN_IF_ERROR(Named(smid, "TakeSnapshot", [&] {
      SYNOD_ASSIGN_OR_RETURN(Snapshot snapshot, machine.object->TakeSnapshot());
      capture.snapshots.emplace(smid, std::move(snapshot));
      return Status::Ok();
    }));
  }
  for (auto& [smid, machine] : machines_) {
    OnDiskStateMachine* on_disk = machine.on_disk;
    if (on_disk == nullptr) continue;
    SYNOD_RETURN_IF_ERROR(Named(smid, "MakeDurable", [&] { return on_disk->MakeDurable(); }));
  }
  return Status::Ok();
}

void MachineSet::Destroy() {
  for (auto& [smid, machine] : machines_) machine = {};
}

}  // namespace synod
