#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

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

// What a start knows of where the files of a group's on-disk state machines should come from.
struct Provenance {
  // What to do with data that does not name its cluster.
  enum class Unnamed : std::uint8_t { kTrust, kReplace, kRefuse };

  std::uint64_t cluster_id = 0;
  Unnamed unnamed = Unnamed::kTrust;
  // After a refounding, data of the former clusters is this one's past. Any other is replaced,
  // as a restore from a backup expects.
  bool refounded = false;
  std::vector<std::uint64_t> former_clusters{};
};

// A group's state machines. Every call of one goes through here, and no exception gets out.
// One thread at a time.
class MachineSet {
 public:
  MachineSet(StateMachines machines, const GroupContext& context);

  // Any thread.
  bool Has(Smid smid) const { return machines_.contains(smid); }
  bool any_on_disk() const;

  // Before anything else: asks the on-disk machines where they are, and refuses another cluster's.
  // One that says that it is damaged stays unopened, for Prepare to restore.
  std::optional<Fault> Open(const Provenance& provenance);

  // After Open. Why the machines cannot start from `checkpoint`, if so. Reads all of it.
  Status CheckUsable(const Checkpoint& checkpoint) const;

  // After Open, and for each checkpoint from a peer: restores the machines that `checkpoint`, if
  // there is one, is ahead of, and those that are not trusted.
  std::optional<Fault> Prepare(const Checkpoint* checkpoint);

  // The next Prepare restores every machine.
  void Distrust();

  // Why the machines need a checkpoint from a peer, if they do.
  Status Damage() const;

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
    bool named = false;       // It has stored this cluster's id.
    bool distrusted = false;  // Any snapshot replaces its data, even an older one.
    bool unusable = false;    // It gets no command until it has been restored.
    Status damage{};          // Why it needs a peer's snapshot.
  };

  std::optional<Fault> OpenOne(Smid smid, Machine& machine, const Provenance& provenance);
  std::optional<Fault> RestoreAll(const Checkpoint& checkpoint);
  std::optional<Fault> Restore(Smid smid, const Checkpoint& checkpoint);
  std::optional<Fault> RestoreFrom(Smid smid, Machine& machine, const Checkpoint& checkpoint);
  static std::optional<Fault> Call(Smid smid, Machine& machine, std::string_view method,
                                   const auto& call);
  static void NoteDamage(Smid smid, Machine& machine, const Status& answer);

  const GroupContext& context_;
  std::map<Smid, Machine> machines_;
  std::uint64_t cluster_id_ = 0;
  Status checkpoint_damage_;  // Of the one that was last to be restored.
  std::optional<std::pair<std::string, std::uint64_t>> unreadable_block_;  // With its directory.
};

}  // namespace synod
