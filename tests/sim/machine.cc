#include "sim/machine.h"

#include <stdexcept>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "base/check.h"
#include "base/coding.h"
#include "sim/machine_core.h"

namespace synod::sim {
namespace {

// Stands in for a large state. No two stretches of it are alike.
std::string Bulk(const MachineState& state, std::size_t size) {
  std::string bytes;
  for (std::uint64_t word = state.hash; bytes.size() < size;) {
    word = word * 6364136223846793005 + 1442695040888963407;
    PutFixed(bytes, word);
  }
  bytes.resize(size);
  return bytes;
}

// Counts a snapshot from when it is taken until it is written or dropped.
class Unwritten {
 public:
  Unwritten(Deeds& deeds, GroupId group) : counts_(deeds.unwritten_snapshots), group_(group) {
    ++counts_[group_];
  }
  Unwritten(const Unwritten&) = delete;
  Unwritten& operator=(const Unwritten&) = delete;
  ~Unwritten() {
    if (--counts_[group_] == 0) counts_.erase(group_);
  }

 private:
  std::map<GroupId, int>& counts_;
  const GroupId group_;
};

class PlainMachine : public StateMachine {
 public:
  explicit PlainMachine(MachineCore core) : core_(std::move(core)) {}

  Result<std::string> Execute(const Command& command) override { return Run(command, false); }
  Status WakeUp(const Command& command) override { return Run(command, true).status(); }
  std::optional<WallTime> NextWakeUp() const override { return core_.NextWakeUp(); }

  Result<std::string> Query(std::string_view /*query*/) const override { return core_.Query(); }
  Result<Digest> TakeDigest() override { return core_.TakeDigest(); }

 protected:
  Result<std::string> Run(const Command& command, bool wake_up) {
    const MachineCore::Visit visit(core_);
    return core_.Execute(command, wake_up, [](const MachineState&) { return Status::Ok(); });
  }

  MachineCore core_;
};

class MemoryMachine final : public PlainMachine {
 public:
  using PlainMachine::PlainMachine;

  Result<Snapshot> TakeSnapshot() override {
    const MachineCore::Visit visit(core_);
    return core_.TakeSnapshot("");
  }

  Status Restore(SnapshotReader& in) override {
    const MachineCore::Visit visit(core_);
    SYNOD_ASSIGN_OR_RETURN(const MachineState restored, core_.BeginRestore(in, ""));
    core_.EndRestore(in.position(), restored);
    return Status::Ok();
  }
};

}  // namespace

// A new time may be earlier or later than the one that it replaces, and may have come already.
MachineState MachineState::After(const Command& command, bool wake_up, const Config& config) const {
  MachineState next{count + 1, Hash(wake_up ? "wake-up" : command.value, hash), taint, due};
  if (wake_up && due <= command.time) next.due = {};
  if (config.commands_per_wake_up != 0 && next.hash % config.commands_per_wake_up == 0) {
    const int quarters = static_cast<int>(next.hash >> 32 & 0xff) % 10;
    next.due = quarters == 9 ? WallTime{} : command.time + quarters * config.lease / 4;
  }
  return next;
}

MachineCore::MachineCore(Surroundings surroundings, GroupId group, Smid smid)
    : around(std::move(surroundings)),
      id{around.node, group, smid},
      life_(around.deeds.lives[group].lock()) {
  if (life_ == nullptr) around.deeds.lives[group] = life_ = std::make_shared<int>();
}

Status MachineCore::MaybeFail() const {
  if (!around.world.random().Chance(around.temper.error_chance)) return Status::Ok();
  around.world.Count("fault: state machine error");
  checker().ExcuseCheckpointFailures();  // One cannot be taken until the instance is executed.
  return {StatusCode::kIoError, "a simulated fault"};
}

Status MachineCore::MaybeFailSnapshot() const {
  if (!around.world.random().Chance(around.temper.snapshot_error_chance)) return Status::Ok();
  around.world.Count("fault: snapshot or restore error");
  checker().ExcuseCheckpointFailures();
  return {StatusCode::kIoError, "a simulated fault"};
}

Result<std::string> MachineCore::Execute(const Command& command, bool wake_up,
                                         const std::function<Status(const MachineState&)>& store) {
  if (around.temper.quick_group != id.group) around.process.Block(around.temper.execute_cost);
  checker().Require(command.group == id.group, "a command went to another group's machine");
  checker().Require(command.node->id() == id.node, "a command came with another node");
  checker().Require(around.version == kApplicationVersion ||
                        command.value.find(kNewForm) == std::string_view::npos,
                    "node ", id.node, " executes a command of a later application version");
  if (command.value.find(kPoison) != std::string_view::npos) return MeetPoison(command, store);
  MachineState next = state.After(command, wake_up, around.config);
  if (id.smid == Smid{1} && around.temper.buggy_group == id.group) {
    around.world.Count("fault: state diverged");
    around.temper.buggy_group.reset();
    next.taint = id.node.value();
  }
  Status stored = MaybeFail();
  if (stored.ok()) stored = store(next);
  if (!stored.ok()) {
    checker().OnContext(id.node, command.context);
    return stored;
  }
  state = next;
  ++around.deeds.executed[id.smid];
  around.world.Print("node ", id.node, " group ", id.group, " machine ", id.smid, " executes ",
                     command.position.instance, ".", command.position.index, " in term ",
                     command.term, wake_up ? ": a wake-up" : ": call ",
                     command.value.substr(0, command.value.find(':')));
  if (wake_up) around.world.Count("wake-up");
  std::string result = state.Result();
  checker().OnExecute(id.node, id.smid, command, result, {wake_up, state.due});
  return result;
}

std::optional<WallTime> MachineCore::NextWakeUp() const {
  const Visit visit(*this);
  checker().OnQuery(id);
  return state.due == WallTime{} ? std::nullopt : std::optional(state.due);
}

// The checker's history never holds the poison.
Result<std::string> MachineCore::MeetPoison(
    const Command& command, const std::function<Status(const MachineState&)>& store) {
  around.world.Print(id.Name(), " meets poison at ", command.position);
  checker().releases().OnPoison(id.node, id.group, command.position);
  checker().AllowRebuild(id.node, id.group);  // It may take a peer's checkpoint, to trim its log.
  if (!around.temper.executes_poison) {
    has_thrown_ = true;
    throw std::runtime_error("a simulated bug");
  }
  const MachineState next{state.count, state.hash, command.position.instance, state.due};
  SYNOD_RETURN_IF_ERROR(store(next));
  state = next;
  checker().OnPoisonExecuted(id);
  return state.Result();
}

Result<Digest> MachineCore::TakeDigest() const {
  const Visit visit(*this);
  checker().OnSave(id);
  if (around.world.random().Chance(around.temper.snapshot_error_chance)) {
    return Status(StatusCode::kIoError, "a simulated fault");
  }
  if (id.smid == Smid{1})
    checker().releases().OnDigest(id.node, id.group, state.count, state.taint);
  return Digest(around.version, [frozen = *this](DigestWriter& out) {
    frozen.around.process.Block(frozen.around.temper.snapshot_cost);
    frozen.around.world.Count("digest");
    return out.Add(Text("version ", frozen.around.version), RawBytes(frozen.state));
  });
}

Result<std::string> MachineCore::Query() const {
  const Visit visit(*this);
  checker().OnQuery(id);
  return Text(state.count);
}

Result<Snapshot> MachineCore::TakeSnapshot(const std::string& scratch_path) const {
  checker().OnSave(id);
  around.world.Print(id.Name(), " takes a snapshot");
  SYNOD_RETURN_IF_ERROR(MaybeFailSnapshot());
  ++around.deeds.snapshots;
  return Snapshot([frozen = *this, scratch_path,
                   unwritten = std::make_unique<Unwritten>(around.deeds, id.group)](
                      SnapshotWriter& out) mutable {
    const Status written = frozen.WriteSnapshot(out, scratch_path);
    unwritten.reset();
    return written;
  });
}

// The parts are interleaved, and one of them is empty.
Status MachineCore::WriteSnapshot(SnapshotWriter& out, const std::string& scratch_path) const {
  const std::string bulk = Bulk(state, around.config.state_bytes);
  const std::size_t split = state.hash % (bulk.size() + 1);
  SYNOD_RETURN_IF_ERROR(out.Append("state", RawBytes(state)));
  if (scratch_path.empty()) SYNOD_RETURN_IF_ERROR(out.Append("bulk", bulk.substr(0, split)));
  SYNOD_RETURN_IF_ERROR(out.Append("empty", ""));
  around.process.Block(around.temper.snapshot_cost);
  SYNOD_RETURN_IF_ERROR(MaybeFailSnapshot());
  SYNOD_RETURN_IF_ERROR(out.Append("state", RawBytes(id.node.value())));
  if (scratch_path.empty()) {
    SYNOD_RETURN_IF_ERROR(out.Append("bulk", bulk.substr(split)));
  } else {
    SYNOD_RETURN_IF_ERROR(around.files.Remove(scratch_path));  // A checkpoint may link to it.
    SYNOD_ASSIGN_OR_RETURN(const auto file, around.files.Open(scratch_path, OpenMode::kWrite));
    SYNOD_RETURN_IF_ERROR(file->WriteAt(0, bulk));
    SYNOD_RETURN_IF_ERROR(out.AddFile("bulk", scratch_path));
    SYNOD_RETURN_IF_ERROR(around.files.Remove(scratch_path));
    around.world.Count("snapshot with a file");
  }
  around.world.Count("snapshot written");
  return Status::Ok();
}

Result<MachineState> MachineCore::BeginRestore(SnapshotReader& in,
                                               const std::string& scratch_path) {
  around.world.Print(id.Name(), " restores to ", in.position().instance, ".", in.position().index);
  ++around.deeds.restores_begun;
  checker().OnRestoreBegin(id);
  state = {};
  SYNOD_RETURN_IF_ERROR(MaybeFailSnapshot());
  SYNOD_ASSIGN_OR_RETURN(const std::string head, in.ReadAll("state"));
  Decoder fields(head);
  const auto restored = fields.Fixed<MachineState>();
  author_ = NodeId{fields.Fixed<std::uint64_t>()};
  around.process.Block(around.temper.restore_cost);
  SYNOD_ASSIGN_OR_RETURN(const std::string bulk, ReadBulk(in, scratch_path));
  SYNOD_ASSIGN_OR_RETURN(const std::string empty, in.ReadAll("empty"));
  SYNOD_RETURN_IF_ERROR(MaybeFailSnapshot());
  checker().Require(fields.finished() && empty.empty() &&
                        bulk == Bulk(restored, around.config.state_bytes) &&
                        in.Names() == std::vector<std::string>{"bulk", "empty", "state"} &&
                        in.ReadAll("other").status().code() == StatusCode::kNotFound,
                    id.Name(), " was given a snapshot that is not as it was written");
  return restored;
}

Result<std::string> MachineCore::ReadBulk(SnapshotReader& in,
                                          const std::string& scratch_path) const {
  const std::size_t size = around.config.state_bytes;
  if (!scratch_path.empty()) {
    SYNOD_RETURN_IF_ERROR(in.SaveAs("bulk", scratch_path));
    SYNOD_ASSIGN_OR_RETURN(const auto file, around.files.Open(scratch_path, OpenMode::kRead));
    return file->ReadAt(0, size + 1);
  }
  const std::size_t step = 1 + size / 4 + around.world.random().Below(size + 1);
  for (std::string bulk;;) {
    SYNOD_ASSIGN_OR_RETURN(const std::string piece, in.Read("bulk", bulk.size(), step));
    bulk += piece;
    if (piece.size() < step || bulk.size() > size) return bulk;
  }
}

void MachineCore::EndRestore(Position position, const MachineState& restored) {
  state = restored;
  const bool own = author_ == id.node;
  ++(own ? around.deeds.own_restores : around.deeds.peer_restores);
  around.world.Count(own ? "restore of an own snapshot" : "restore of a peer's snapshot");
  checker().OnRestored(id, position, state.count, state.Result());
}

std::unique_ptr<StateMachine> NewMachine(const Surroundings& around, GroupId group, Smid smid) {
  around.checker.NoteGroup(group);
  if (!around.config.HasSnapshots(group)) around.checker.NoteMachineWithoutSnapshots(group);
  MachineCore core(around, group, smid);
  around.checker.OnCreated(core.id);
  switch (around.config.KindOf(group, smid)) {
    case MachineKind::kInMemory:
      return std::make_unique<MemoryMachine>(std::move(core));
    case MachineKind::kNoSnapshots:
      return std::make_unique<PlainMachine>(std::move(core));
    default:
      return NewDiskMachine(std::move(core));
  }
}

}  // namespace synod::sim
