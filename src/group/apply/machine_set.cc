#include "group/apply/machine_set.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/exception.h"
#include "base/text.h"
#include "group/format/request.h"

namespace synod {
namespace {

// No log holds this many instances, so only a forced cluster puts a machine so far ahead of a log.
constexpr InstanceId kLongestLead = InstanceId{1} << 36;

bool IsFarAhead(Position position, InstanceId instance) {
  return position.instance > instance && position.instance - instance > kLongestLead;
}

std::string Describe(Smid smid, const OnDiskStateMachine* on_disk) {
  std::string location;
  try {
    if (on_disk != nullptr) location = on_disk->Location();
  } catch (...) {
    location = Text("a place whose Location threw: ", DescribeException());
  }
  return Text("the state machine of SMID ", smid, location.empty() ? "" : " in " + location);
}

Fault Foreign(Smid smid, const OnDiskStateMachine* on_disk, Position position) {
  return {Error(StatusCode::kForeignDirectory, Describe(smid, on_disk), " is at instance ",
                position.instance, " of another cluster: move its files away"),
          /*fatal=*/true};
}

// Calls a state machine. After an error the call may be tried again. An exception may have left the
// state machine half changed.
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

// The fault's status, with the method and SMID that it came from.
Status Named(Smid smid, std::string_view method, const std::optional<Fault>& fault) {
  if (!fault) return Status::Ok();
  if (fault->fatal) return fault->status;
  return Error(fault->status.code(), method, " of SMID ", smid, ": ", fault->status.message());
}

Status LostData(Smid smid, const OnDiskStateMachine* on_disk, Position held, Position durable) {
  return Error(StatusCode::kCorruption, Describe(smid, on_disk), " is at instance ", held.instance,
               ", but had made instance ", durable.instance, " durable: it has lost data");
}

Fault Unregistered(Smid smid, InstanceId instance) {
  return {Error(StatusCode::kUnknownStateMachine, "instance ", instance, " is for SMID ", smid,
                ", which is not registered on this node"),
          /*fatal=*/true};
}

}  // namespace

MachineSet::MachineSet(StateMachines machines, const Services& services) : services_(services) {
  for (auto& [smid, object] : machines) {
    auto* on_disk = dynamic_cast<OnDiskStateMachine*>(object.get());
    machines_[smid] = {std::move(object), on_disk};
    if (on_disk != nullptr) on_disk_smids_.push_back(smid);
  }
}

std::vector<Smid> MachineSet::smids() const {
  std::vector<Smid> smids;
  smids.reserve(machines_.size());
  for (const auto& entry : machines_) smids.push_back(entry.first);
  return smids;
}

void MachineSet::ListUsed(std::vector<Smid>& smids) const {
  if (smids.size() == machines_.size()) return;
  for (const auto& [smid, machine] : machines_) {
    if (machine.position == Position{} || std::ranges::binary_search(smids, smid)) continue;
    smids.insert(std::ranges::upper_bound(smids, smid), smid);
  }
}

bool MachineSet::Holds(Position position) const {
  return std::ranges::any_of(machines_, [&](const auto& entry) {
    return entry.second.trust != Trust::kUnusable && entry.second.position >= position;
  });
}

InstanceId MachineSet::LastInstance() const {
  InstanceId last = 0;
  for (const auto& [smid, machine] : machines_) last = std::max(last, machine.position.instance);
  return last;
}

void MachineSet::NoteDamage(Smid smid, Machine& machine, const Status& answer) {
  if (machine.on_disk == nullptr || answer.code() != StatusCode::kCorruption) return;
  // Rare: an on-disk machine says that its data is damaged.
  machine.Distrust();
  machine.damage = Error(StatusCode::kCorruption, Describe(smid, machine.on_disk),
                         " is damaged: ", answer.message());
}

std::optional<Fault> MachineSet::Call(Smid smid, Machine& machine, std::string_view method,
                                      const auto& call) {
  std::optional<Fault> fault = Guard(smid, method, call);
  if (fault) NoteDamage(smid, machine, fault->status);
  return fault;
}

void MachineSet::Distrust() {
  for (auto& [smid, machine] : machines_) machine.Distrust();
}

Status MachineSet::Damage() const {
  for (const auto& [smid, machine] : machines_) SYNOD_RETURN_IF_ERROR(machine.damage);
  return checkpoint_damage_;
}

std::optional<Fault> MachineSet::Open(const Provenance& provenance) {
  cluster_id_ = provenance.cluster_id;
  for (auto& [smid, machine] : machines_) {
    if (machine.on_disk == nullptr || machine.opened || machine.half_restored) continue;
    std::optional<Fault> fault = OpenOne(smid, machine, provenance);
    if (fault && fault->status.code() != StatusCode::kCorruption) return fault;
  }
  return std::nullopt;
}

std::optional<Fault> MachineSet::OpenOne(Smid smid, Machine& machine,
                                         const Provenance& provenance) {
  SYNOD_CHECK(machine.on_disk != nullptr && !machine.opened);
  Position position;
  std::uint64_t cluster = 0;
  std::optional<Fault> fault = Call(smid, machine, "StoredPosition or StoredCluster", [&] {
    SYNOD_ASSIGN_OR_RETURN(position, machine.on_disk->StoredPosition());
    SYNOD_ASSIGN_OR_RETURN(cluster, machine.on_disk->StoredCluster());
    return Status::Ok();
  });
  if (fault) return fault;
  machine.named = cluster == provenance.cluster_id;
  const bool unnamed = cluster == 0 && position != Position{};
  const bool former =
      provenance.forced && std::ranges::count(provenance.former_clusters, cluster) > 0;
  const bool foreign = cluster != 0 && !machine.named && !former;
  if (unnamed ? provenance.unnamed == Provenance::Unnamed::kRefuse
              : foreign && !provenance.forced) {
    // Rare: an on-disk machine has another cluster's files.
    return Foreign(smid, machine.on_disk, position);
  }
  machine.opened = true;
  machine.position = position;
  if (foreign || (unnamed && provenance.unnamed == Provenance::Unnamed::kReplace)) {
    machine.trust = Trust::kUnusable;
    machine.damage =
        Error(StatusCode::kForeignDirectory, Describe(smid, machine.on_disk),
              foreign ? " is from another cluster"
                      : " is older than this node's log, and may be from another cluster",
              ". With its files moved away, the log would rebuild it");
  }
  return std::nullopt;
}

Status MachineSet::CheckUsable(const Checkpoint& checkpoint) const {
  for (const auto& [smid, saved] : checkpoint.manifest().machines) {
    const auto found = machines_.find(smid);
    if (found == machines_.end() || saved.saved || !found->second.opened) continue;
    const Machine& machine = found->second;
    if (machine.position < saved.position) {
      return LostData(smid, machine.on_disk, machine.position, saved.position);
    }
  }
  for (std::uint64_t block = 0; block < checkpoint.block_count() && !services_.halted; ++block) {
    SYNOD_RETURN_IF_ERROR(checkpoint.ReadBlock(services_.files, block).status());
  }
  return Status::Ok();
}

std::optional<Fault> MachineSet::Prepare(const Checkpoint* checkpoint) {
  awaited_.reset();
  if (checkpoint != nullptr) {
    if (std::optional<Fault> fault = RestoreAll(*checkpoint)) return fault;
  }
  for (auto& entry : machines_) {
    const Smid smid = entry.first;
    Machine& machine = entry.second;
    if (machine.half_restored) {
      // The checkpoint is from a node that has not registered this SMID.
      machine.damage = Error(StatusCode::kCorruption, Describe(smid, machine.on_disk),
                             " is half restored, and the last peer's checkpoint lacks it. Upgrade "
                             "another member, or restart this node");
      awaited_ = smid;
      return Fault{machine.damage, /*fatal=*/false};
    }
    if (machine.on_disk == nullptr) continue;
    if (!machine.opened || machine.trust == Trust::kUnusable) {
      return Fault{machine.damage, /*fatal=*/false};
    }
    if (machine.named) continue;
    const auto name = [&] { return machine.on_disk->StoreCluster(cluster_id_); };
    if (std::optional<Fault> fault = Call(smid, machine, "StoreCluster", name)) return fault;
    machine.named = true;
  }
  return EndBatch();  // A machine that needed no restore may have been left within an instance.
}

std::optional<Fault> MachineSet::RestoreAll(const Checkpoint& checkpoint) {
  // A restore may take long, so it is not tried again while the block that ended it is unreadable.
  if (unreadable_block_.edited() && unreadable_block_->first == checkpoint.directory()) {
    const Result<Value> block = checkpoint.ReadBlock(services_.files, unreadable_block_->second);
    if (!block.ok()) return Fault{block.status(), /*fatal=*/false};
  }
  unreadable_block_.Reset();
  checkpoint_damage_ = Status::Ok();
  for (const auto& [smid, machine] : machines_) {
    const bool old = machine.on_disk != nullptr && machine.position != Position{} &&
                     machine.position.instance < checkpoint.apply_state().forced_at;
    if (old && !checkpoint.manifest().machines.contains(smid)) {
      return Foreign(smid, machine.on_disk, machine.position);
    }
  }
  for (const auto& [smid, saved] : checkpoint.manifest().machines) {
    if (smid == kResultsSmid) continue;
    if (std::optional<Fault> fault = Restore(smid, checkpoint)) return fault;
  }
  return std::nullopt;
}

std::optional<Fault> MachineSet::Restore(Smid smid, const Checkpoint& checkpoint) {
  const CheckpointManifest::Machine& saved = checkpoint.manifest().machines.at(smid);
  const auto found = machines_.find(smid);
  if (found == machines_.end()) {
    if (saved.position == Position{}) return std::nullopt;  // It never had a command.
    return Unregistered(smid, saved.position.instance);
  }
  Machine& machine = found->second;
  if (!saved.saved) {
    const bool unopened = machine.on_disk != nullptr && !machine.opened;
    if (unopened || machine.position >= saved.position) return std::nullopt;
    // Rare: an on-disk machine has lost what it had made durable.
    machine.damage = LostData(smid, machine.on_disk, machine.position, saved.position);
    return Fault{machine.damage, /*fatal=*/false};
  }
  const bool trusted = machine.on_disk != nullptr && machine.trust == Trust::kTrusted &&
                       !machine.half_restored &&
                       machine.position.instance >= checkpoint.apply_state().forced_at &&
                       !IsFarAhead(machine.position, checkpoint.instance());
  if (trusted && machine.position >= saved.position) return std::nullopt;
  return RestoreFrom(smid, machine, checkpoint);
}

std::optional<Fault> MachineSet::RestoreFrom(Smid smid, Machine& machine,
                                             const Checkpoint& checkpoint) {
  const CheckpointManifest::Machine& saved = checkpoint.manifest().machines.at(smid);
  // A power cut must not bring back data that was replaced for being wrong.
  const bool was_wrong = machine.on_disk != nullptr && machine.trust != Trust::kTrusted;
  machine.position = {};
  machine.in_batch = false;
  machine.half_restored = true;
  std::optional<Fault> fault = ReadSnapshot(smid, checkpoint, [&](CheckpointReader& reader) {
    SYNOD_RETURN_IF_ERROR(machine.object->Restore(reader));
    return was_wrong && reader.failure().ok() ? machine.on_disk->MakeDurable() : Status::Ok();
  });
  if (fault) return fault;
  machine.half_restored = false;
  machine.position = saved.position;
  machine.opened = true;
  machine.trust = Trust::kTrusted;
  machine.damage = Status::Ok();
  return std::nullopt;
}

std::optional<Fault> MachineSet::ReadSnapshot(Smid smid, const Checkpoint& checkpoint,
                                              Function<Status(CheckpointReader&)> restore) {
  CheckpointReader reader(services_.files, checkpoint, checkpoint.manifest().machines.at(smid),
                          services_.halted);
  std::optional<Fault> fault = Guard(smid, "Restore", [&] { return restore(reader); });
  if (reader.failure().ok()) return fault;
  // Rare: a restore finds its checkpoint damaged.
  checkpoint_damage_ = reader.failure();
  unreadable_block_.Edit() = {checkpoint.directory(), reader.failed_block()};
  return Fault{reader.failure(), fault && fault->fatal};
}

std::optional<Fault> MachineSet::CheckLead(InstanceId instance) const {
  for (const auto& [smid, machine] : machines_) {
    if (IsFarAhead(machine.position, instance))
      return Foreign(smid, machine.on_disk, machine.position);
  }
  return std::nullopt;
}

std::optional<Fault> MachineSet::Execute(Smid smid, const Command& command, bool wake_up,
                                         std::optional<std::string>& result) {
  const auto found = machines_.find(smid);
  if (found == machines_.end()) return Unregistered(smid, command.position.instance);
  Machine& machine = found->second;
  if (command.position <= machine.position) {
    // Rare: an on-disk machine already holds the command.
    return std::nullopt;
  }
  return Call(smid, machine, wake_up ? "WakeUp" : "Execute", [&] {
    if (wake_up) {
      SYNOD_RETURN_IF_ERROR(machine.object->WakeUp(command));
      result.emplace();
    } else {
      SYNOD_ASSIGN_OR_RETURN(result, machine.object->Execute(command));
    }
    machine.position = command.position;
    machine.in_batch = machine.on_disk != nullptr;
    return Status::Ok();
  });
}

std::optional<Fault> MachineSet::EndBatch() {
  for (auto& [smid, machine] : machines_) {
    if (!machine.in_batch) continue;
    SYNOD_CHECK(machine.on_disk != nullptr);
    OnDiskStateMachine& on_disk = *machine.on_disk;
    if (auto fault = Call(smid, machine, "EndBatch", [&] { return on_disk.EndBatch(); }))
      return fault;
    machine.in_batch = false;
  }
  return std::nullopt;
}

std::optional<Fault> MachineSet::ListWakeUps(WantedWakeUps& wanted) const {
  wanted.clear();
  for (const auto& entry : machines_) {
    const auto ask = [&] {
      const std::optional<WallTime> time = entry.second.object->NextWakeUp();
      if (time) wanted.push_back({entry.first, *time});
      return Status::Ok();
    };
    if (std::optional<Fault> fault = Guard(entry.first, "NextWakeUp", ask)) return fault;
  }
  return std::nullopt;
}

Result<std::string> MachineSet::Visit(Smid smid,
                                      Function<Result<std::string>(StateMachine&)>& visitor) {
  try {
    Machine& machine = machines_.at(smid);
    Result<std::string> answer = visitor(*machine.object);
    NoteDamage(smid, machine, answer.status());
    return answer;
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
    SYNOD_RETURN_IF_ERROR(Named(smid, "TakeSnapshot", Call(smid, machine, "TakeSnapshot", [&] {
                                  SYNOD_ASSIGN_OR_RETURN(Snapshot snapshot,
                                                         machine.object->TakeSnapshot());
                                  capture.snapshots.emplace(smid, std::move(snapshot));
                                  return Status::Ok();
                                })));
  }
  for (auto& [smid, machine] : machines_) {
    OnDiskStateMachine* on_disk = machine.on_disk;
    if (on_disk == nullptr) continue;
    const auto sync = [&] { return on_disk->MakeDurable(); };
    SYNOD_RETURN_IF_ERROR(Named(smid, "MakeDurable", Call(smid, machine, "MakeDurable", sync)));
  }
  return Status::Ok();
}

Result<std::map<Smid, Digest>> MachineSet::TakeDigests(GroupId group, InstanceId instance) {
  std::map<Smid, Digest> digests;
  bool offered = false;
  for (auto& entry : machines_) {
    const Smid smid = entry.first;
    Machine& machine = entry.second;
    if (machine.position.instance > instance || !machine.damage.ok()) {
      offered = true;
      continue;
    }
    const Status why = Named(smid, "TakeDigest", Call(smid, machine, "TakeDigest", [&] {
                               SYNOD_ASSIGN_OR_RETURN(Digest digest, machine.object->TakeDigest());
                               digests.emplace(smid, std::move(digest));
                               return Status::Ok();
                             }));
    if (why.code() == StatusCode::kUnsupported) continue;
    offered = true;
    if (!why.ok()) services_.reporter.Warning("group ", group, ": ", why);
  }
  if (offered) return digests;
  return Error(StatusCode::kUnsupported, "no state machine of group ", group,
               " implements TakeDigest");
}

void MachineSet::Destroy() {
  for (auto& [smid, machine] : machines_) machine = {};
  awaited_.reset();
  checkpoint_damage_ = Status::Ok();
  unreadable_block_.Reset();
}

Status MachineSet::Replace(StateMachines machines) {
  MachineSet fresh(std::move(machines), services_);
  if (fresh.smids() != smids() || fresh.on_disk_smids_ != on_disk_smids_) {
    return {StatusCode::kStateMachineError,
            "the factories have not made the same state machines as at first: restart the node"};
  }
  for (auto& [smid, machine] : machines_) machine = std::move(fresh.machines_.at(smid));
  return Status::Ok();
}

}  // namespace synod
