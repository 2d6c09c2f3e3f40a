#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "group/env/host.h"
#include "group/format/checkpoint_writer.h"
#include "synod/state_machine.h"

namespace synod {

// Why a group cannot go on executing.
struct Fault {
  // What else a fatal fault casts doubt on.
  enum class Doubt : std::uint8_t {
    kNothing,
    kState,  // It holds a command that has been skipped.
    kLog,    // It is of another history or a later release, so the replica must not vote.
  };

  Status status;
  bool fatal;  // If not, the step may be tried again.
  Doubt doubt = Doubt::kNothing;
  std::optional<Position> command{};  // The one that has failed, if that is the fault.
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
  std::vector<Smid> smids() const;

  bool any_on_disk() const;

  // Adds to the sorted `smids` those whose machines have had a command.
  void ListUsed(std::vector<Smid>& smids) const;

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

  // Whether a machine that is not about to be replaced has executed through `position`.
  bool Holds(Position position) const;

  // Before each instance. Fails if a machine would skip this log's commands for ever.
  std::optional<Fault> CheckLead(InstanceId instance) const;

  // Leaves `result` alone if the machine already has the command.
  std::optional<Fault> Execute(Smid smid, const Command& command,
                               std::optional<std::string>& result);
  std::optional<Fault> EndBatch();

  Result<std::string> Visit(Smid smid, Function<Result<std::string>(StateMachine&)>& visitor);

  // Only between instances. On-disk machines give a snapshot only if `complete`.
  Status Freeze(bool complete, Capture& capture);

  // Only at the end of `instance`. Leaves out the machines that fail or are ahead of it. Fails with
  // Unsupported if none implements TakeDigest.
  Result<std::map<Smid, Digest>> TakeDigests(GroupId group, InstanceId instance);

  // Only Has, smids and Replace may follow.
  void Destroy();

  // After Destroy: starts over with new objects, which must be of the same kinds as the first.
  Status Replace(StateMachines machines);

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
  std::map<Smid, Machine> machines_;  // Its keys never change.
  std::vector<Smid> on_disk_smids_;
  std::uint64_t cluster_id_ = 0;
  Status checkpoint_damage_;  // Of the one that was last to be restored.
  std::optional<std::pair<std::string, std::uint64_t>> unreadable_block_;  // With its directory.
};

}  // namespace synod
