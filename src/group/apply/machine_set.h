#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/flat_map.h"
#include "base/sparse.h"
#include "group/apply/fault.h"
#include "group/apply/provenance.h"
#include "group/apply/wake_ups.h"
#include "group/env/machine_factory.h"
#include "group/env/services.h"
#include "group/format/checkpoint_reader.h"
#include "group/format/checkpoint_writer.h"
#include "synod/state_machine.h"

namespace synod {

// A group's state machines. Every call of a machine goes through here, and no exception gets out.
// One thread at a time.
class MachineSet {
 public:
  MachineSet(StateMachines machines, const Services& services);

  // Any thread.
  bool Has(Smid smid) const { return machines_.contains(smid); }
  std::vector<Smid> smids() const;
  bool any_on_disk() const { return !on_disk_smids_.empty(); }
  bool IsOnDisk(Smid smid) const { return std::ranges::binary_search(on_disk_smids_, smid); }
  const Services& services() const { return services_; }

  // Adds to the sorted `smids` the SMID of each machine that has had a command.
  void ListUsed(std::vector<Smid>& smids) const;

  // Before anything else: asks the on-disk machines where they are, and refuses another cluster's.
  // A machine that says that it is damaged stays unopened, for Prepare to restore.
  std::optional<Fault> Open(const Provenance& provenance);

  // After Open. Why the machines cannot start from `checkpoint`, if so. Reads every block.
  Status CheckUsable(const Checkpoint& checkpoint) const;

  // After Open, and for each checkpoint from a peer: restores the machines that `checkpoint`, if
  // there is one, is ahead of, and those that are not trusted.
  std::optional<Fault> Prepare(const Checkpoint* checkpoint);

  // Has `restore` read what `checkpoint` holds under `smid`, and notes a block that is damaged.
  std::optional<Fault> ReadSnapshot(Smid smid, const Checkpoint& checkpoint,
                                    Function<Status(CheckpointReader&)> restore);

  // The next Prepare restores every machine.
  void Distrust();

  // Why the machines need a checkpoint from a peer, if they do.
  Status Damage() const;

  // The machine, if any, whose absence from its checkpoint has failed the last Prepare.
  std::optional<Smid> awaited() const { return awaited_; }

  InstanceId LastInstance() const;  // Of the commands that any machine has.

  // Whether a machine that is not about to be replaced has executed through `position`.
  bool Holds(Position position) const;

  // Before each instance. Fails if a machine would skip this log's commands for ever.
  std::optional<Fault> CheckLead(InstanceId instance) const;

  // Leaves `result` alone if the machine already has the command.
  std::optional<Fault> Execute(Smid smid, const Command& command, bool wake_up,
                               std::optional<std::string>& result);
  std::optional<Fault> EndBatch();

  // After Prepare. Replaces the contents of `wanted`.
  std::optional<Fault> ListWakeUps(WantedWakeUps& wanted) const;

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
  // What a machine's data is worth. A restore makes it kTrusted again.
  enum class Trust : std::uint8_t {
    kTrusted,
    kDistrusted,  // Any snapshot replaces the data, even an older one.
    kUnusable,    // Likewise, and until then the machine gets no command.
  };

  struct Machine {
    std::unique_ptr<StateMachine> object;
    OnDiskStateMachine* on_disk = nullptr;
    Position position{};  // Of the last command that it has.
    Trust trust = Trust::kTrusted;
    bool opened = false;         // `position` is known. Only on-disk machines have to be opened.
    bool named = false;          // It has stored this cluster's id.
    bool in_batch = false;       // It is owed an EndBatch.
    bool half_restored = false;  // Its last Restore has failed, so only another may follow.
    Status damage{};             // Why it needs a peer's snapshot.

    void Distrust() {
      if (trust == Trust::kTrusted) trust = Trust::kDistrusted;
    }
  };

  std::optional<Fault> OpenOne(Smid smid, Machine& machine, const Provenance& provenance);
  std::optional<Fault> RestoreAll(const Checkpoint& checkpoint);
  std::optional<Fault> Restore(Smid smid, const Checkpoint& checkpoint);
  std::optional<Fault> RestoreFrom(Smid smid, Machine& machine, const Checkpoint& checkpoint);
  static std::optional<Fault> Call(Smid smid, Machine& machine, std::string_view method,
                                   const auto& call);
  static void NoteDamage(Smid smid, Machine& machine, const Status& answer);

  const Services& services_;
  FlatMap<Smid, Machine> machines_;  // Its keys never change.
  std::vector<Smid> on_disk_smids_;  // Never changes.
  std::uint64_t cluster_id_ = 0;
  std::optional<Smid> awaited_;

  // What the last restore found wrong with its checkpoint, and that checkpoint's directory and
  // block.
  Status checkpoint_damage_;
  Sparse<std::pair<std::string, std::uint64_t>> unreadable_block_;
};

}  // namespace synod
