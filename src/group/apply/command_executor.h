#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/sparse.h"
#include "group/apply/fault.h"
#include "group/apply/machine_set.h"
#include "group/apply/replay_points.h"
#include "group/apply/result_journal.h"
#include "group/apply/result_table.h"
#include "group/calls/committer.h"
#include "group/calls/read_queue.h"
#include "group/env/directory_alarm.h"
#include "group/env/machine_factory.h"
#include "group/env/services.h"
#include "group/env/settings.h"
#include "group/format/apply_state.h"
#include "group/format/unwrap.h"

namespace synod {

// A group's replicated state: it takes chosen values through the apply state to the state machines,
// one step at a time. One thread at a time.
class CommandExecutor {
 public:
  CommandExecutor(GroupId group, const GroupSettings& settings, const Services& services,
                  const MachineFactory& factory, DirectoryAlarm& alarm, StateMachines machines,
                  Committer& committer, ReplayPoints& replay_points);

  // MachineSet says which of its methods other threads may call.
  const MachineSet& machines() const { return machines_; }
  MachineSet& machines() { return machines_; }

  LazyResultTable& results() const { return results_; }  // Any thread.

  const ApplyState& apply_state() const { return apply_state_; }
  Position executed() const { return executed_; }
  bool between_instances() const { return executed_ == EndOf(apply_state_.mark.instance); }

  // `digests` are those of this node's stored votes, by instance. Whatever an on-disk machine has
  // executed beyond the stored mark, it has executed from those votes. So if another value is
  // chosen there, the group has two histories.
  void ExpectValues(std::map<InstanceId, std::uint64_t> digests) {
    expected_.Reset();
    if (!digests.empty()) expected_.Edit() = std::move(digests);
  }

  // From now on `skipped`, as in Membership, are passed over. Fails if the state already holds a
  // skipped command after the first `honored`. After MachineSet::Open.
  std::optional<Fault> Skip(std::vector<Position> skipped, std::size_t honored);

  // After MachineSet::Open, and for each checkpoint from a peer. `checkpoint` may be null.
  std::optional<Fault> Prepare(const Checkpoint* checkpoint);

  // Begins the next instance. Only between instances.
  std::optional<Fault> Open(const Value& value);

  // Only between instances. On-disk machines give a snapshot only if `complete`.
  Result<Capture> Freeze(bool complete);

  // Takes one proposal of the open instance, and ends the instance after its last. Adds a
  // completion if this start of this node made the proposal. After a fault the step may be taken
  // again.
  std::optional<Fault> Step(std::vector<Committer::Completion>& completions);

  Result<std::string> Answer(PendingRead& read);

  // Destroys the state machines for good, and removes the journal of results.
  void DestroyMachines();

  // Goes back to where a start begins, with new state machines. It calls the factories.
  Status Reload();

 private:
  // The proposal that a step takes, once it is known to be no repeat.
  struct Judged {
    const ApplyState::Proposal& proposal;
    UnwrappedEntry entry;
    ApplyState::Verdict verdict;
    bool own;  // This start of this node made it.
  };

  std::optional<Fault> RestoreResults(const Checkpoint& checkpoint);
  void CompletePassedProposals();
  std::optional<Fault> Take(const ApplyState::Proposal& proposal,
                            std::vector<Committer::Completion>& completions);
  std::optional<Fault> Decide(const Judged& judged, Outcome& outcome);
  std::optional<Fault> DecideRequest(const Judged& judged, Outcome& outcome);
  std::optional<Fault> Execute(const Judged& judged, Outcome& outcome);
  std::string JournalPath() const;
  void CloseInstance();

  const GroupId group_;
  const GroupSettings& settings_;
  const MachineFactory& factory_;
  DirectoryAlarm& alarm_;
  MachineSet machines_;
  Committer& committer_;
  ReplayPoints& replay_points_;

  Sparse<std::map<InstanceId, std::uint64_t>> expected_;  // See ExpectValues.
  std::vector<Position> skipped_;
  ApplyState apply_state_;
  mutable LazyResultTable results_;
  std::unique_ptr<ResultJournal> journal_;  // Made for the first request to an on-disk machine.
  Position executed_ = EndOf(0);

  // Of the open instance.
  Bytes value_;                      // Keeps proposals_ valid.
  ApplyState::Proposals proposals_;  // Those that have yet to be taken.
  std::uint32_t next_ = 0;           // The index of proposals_.front() in the instance.
};

}  // namespace synod
