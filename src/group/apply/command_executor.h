#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "group/apply/machine_set.h"
#include "group/apply/replay_points.h"
#include "group/calls/committer.h"
#include "group/calls/read_queue.h"
#include "group/format/apply_state.h"

namespace synod {

// Why a replica stops whose state holds a command that has been skipped.
Status HoldsSkipped(Position position);

// A group's replicated state: it takes chosen values through the apply state to the state machines,
// one step at a time. One thread at a time.
class CommandExecutor {
 public:
  CommandExecutor(GroupId group, const GroupContext& context, StateMachines machines,
                  Committer& committer, ReplayPoints& replay_points);

  // Any thread.
  const MachineSet& machines() const { return machines_; }

  MachineSet& machines() { return machines_; }

  const ApplyState& apply_state() const { return apply_state_; }
  Position executed() const { return executed_; }
  bool between_instances() const { return executed_ == EndOf(apply_state_.mark.instance); }

  // What an on-disk machine has executed beyond the stored mark, it has executed from these votes.
  // So if another value is chosen there, the group has two histories. Holds each instance's digest.
  void ExpectValues(std::map<InstanceId, std::uint64_t> digests) { expected_ = std::move(digests); }

  // From now on it passes over `skipped`, as in Membership. Fails if the state already holds one of
  // those after the first `honored`. After MachineSet::Open.
  std::optional<Fault> Skip(std::vector<Position> skipped, std::size_t honored);

  // After MachineSet::Open, and for each checkpoint from a peer. `checkpoint` may be null.
  std::optional<Fault> Prepare(const Checkpoint* checkpoint);

  // These two only between instances.
  std::optional<Fault> Open(const Value& value);
  Result<Capture> Freeze(bool complete);

  // Takes one proposal, or ends the instance. Adds an outcome for one made by this start.
  std::optional<Fault> Step(std::vector<Committer::Outcome>& outcomes);

  Result<std::string> Answer(PendingRead& read);
  void DestroyMachines() { machines_.Destroy(); }

  // Goes back to where a start begins, with new state machines. It calls the factories.
  Status Reload();

 private:
  std::optional<Fault> Execute(const ApplyState::Proposal& proposal, bool own,
                               std::vector<Committer::Outcome>& outcomes);
  void CloseInstance();

  const GroupId group_;
  const GroupContext& context_;
  MachineSet machines_;
  Committer& committer_;
  ReplayPoints& replay_points_;

  std::map<InstanceId, std::uint64_t> expected_;
  std::vector<Position> skipped_;
  ApplyState apply_state_;
  Position executed_ = EndOf(0);
  Bytes value_;  // Keeps proposals_ valid.
  std::vector<ApplyState::Proposal> proposals_;
  std::size_t next_ = 0;
};

}  // namespace synod
