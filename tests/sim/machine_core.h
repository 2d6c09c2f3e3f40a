// What all kinds of simulated state machine share.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "sim/machine.h"

namespace synod::sim {

struct MachineState {
  std::uint64_t count = 0;
  std::uint64_t hash = 0;
  std::uint64_t taint = 0;  // What a bug has changed. Only the digest shows it.
  WallTime due{};           // Of the wake-up that it wants. Zero if it wants none.

  MachineState After(const Command& command, bool wake_up, const Config& config) const;

  // What Execute returned when it led to this state.
  std::string Result() const { return Text(count, "/", hash); }
};

class MachineCore {
 public:
  // Lasts as long as one call of the node on the machine.
  class Visit {
   public:
    explicit Visit(const MachineCore& core) : core_(core) {
      core.checker().OnEnter(core.id);
      core.checker().Require(!core.has_thrown_, core.id.Name(), " was used after it had thrown");
    }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() { core_.checker().OnLeave(core_.id); }

   private:
    const MachineCore& core_;
  };

  MachineCore(Surroundings surroundings, GroupId group, Smid smid);

  Checker& checker() const { return around.checker; }
  Status MaybeFail() const;
  Status MaybeFailSnapshot() const;

  // `store` is given the next state, and may refuse it.
  Result<std::string> Execute(const Command& command, bool wake_up,
                              const std::function<Status(const MachineState&)>& store);
  std::optional<WallTime> NextWakeUp() const;
  Result<std::string> Query() const;
  Result<Digest> TakeDigest() const;

  // With a `scratch_path`, the bulk goes through that file and AddFile.
  Result<Snapshot> TakeSnapshot(const std::string& scratch_path) const;

  // Spoils the state, then reads and verifies a snapshot. With a `scratch_path`, the bulk goes
  // through SaveAs and that file. EndRestore follows once the result is in place.
  Result<MachineState> BeginRestore(SnapshotReader& in, const std::string& scratch_path);
  void EndRestore(Position position, const MachineState& restored);

  const Surroundings around;
  const MachineId id;
  MachineState state;

 private:
  Result<std::string> MeetPoison(const Command& command,
                                 const std::function<Status(const MachineState&)>& store);
  Status WriteSnapshot(SnapshotWriter& out, const std::string& scratch_path) const;
  Result<std::string> ReadBulk(SnapshotReader& in, const std::string& scratch_path) const;

  std::shared_ptr<const void> life_;
  bool has_thrown_ = false;  // So its state may be half changed.
  NodeId author_;            // Of the snapshot being restored.
};

std::unique_ptr<StateMachine> NewDiskMachine(MachineCore core);

}  // namespace synod::sim
