#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "group/committer.h"
#include "group/ledger.h"
#include "group/machine_set.h"
#include "group/read_queue.h"
#include "group/waypoints.h"

namespace synod {

// A group's replicated state: it takes chosen values through the ledger to the state machines, one
// step at a time. One thread at a time.
class Replica {
 public:
  Replica(GroupId group, const GroupContext& context, StateMachines machines, Committer& committer,
          Waypoints& waypoints);

  // Any thread.
  const MachineSet& machines() const { return machines_; }

  const Ledger& ledger() const { return ledger_; }
  Position executed() const { return executed_; }
  bool between_instances() const { return executed_ == EndOf(ledger_.mark.instance); }

  // Before anything else, and for each checkpoint from a peer. `checkpoint` may be null.
  std::optional<Fault> Prepare(const Checkpoint* checkpoint);

  // These two only between instances.
  std::optional<Fault> Open(const Value& value);
  Result<Capture> Freeze(bool complete);

  // Takes one proposal, or ends the instance. Adds an outcome for one made by this start.
  std::optional<Fault> Step(std::vector<Committer::Outcome>& outcomes);

  Result<std::string> Answer(PendingRead& read);
  void DestroyMachines() { machines_.Destroy(); }

 private:
  std::optional<Fault> Execute(const Ledger::Proposal& proposal, bool own,
                               std::vector<Committer::Outcome>& outcomes);
  void CloseInstance();

  const GroupId group_;
  const ProtocolSettings& settings_;
  MachineSet machines_;
  Committer& committer_;
  Waypoints& waypoints_;

  Ledger ledger_;
  Position executed_ = EndOf(0);
  Bytes value_;  // Keeps proposals_ valid.
  std::vector<Ledger::Proposal> proposals_;
  std::size_t next_ = 0;
};

}  // namespace synod
