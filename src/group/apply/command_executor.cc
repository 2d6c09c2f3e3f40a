#include "group/apply/command_executor.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "group/env/settings.h"

namespace synod {

namespace {

constexpr std::size_t kMostOutcomes = 1024;  // For which room is made in advance.

}  // namespace

CommandExecutor::CommandExecutor(GroupId group, const ProtocolSettings& settings,
                                 const Services& services, const MachineFactory& factory,
                                 DirectoryAlarm& alarm, StateMachines machines,
                                 Committer& committer, ReplayPoints& replay_points)
    : group_(group),
      settings_(settings),
      factory_(factory),
      alarm_(alarm),
      machines_(std::move(machines), services),
      committer_(committer),
      replay_points_(replay_points) {}

std::optional<Fault> CommandExecutor::Skip(std::vector<Position> skipped, std::size_t honored) {
  for (std::size_t i = honored; i < skipped.size(); ++i) {
    if (executed_ < skipped[i] && !machines_.Holds(skipped[i])) continue;
    // Rare: a replica has executed a command that the others have skipped.
    return Fault{HoldsSkipped(skipped[i]), /*fatal=*/true, Fault::Doubt::kState};
  }
  skipped_ = std::move(skipped);
  return std::nullopt;
}

Status CommandExecutor::Reload() {
  machines_.Destroy();
  expected_.Reset();
  apply_state_ = {};
  CloseInstance();
  SYNOD_ASSIGN_OR_RETURN(StateMachines machines, factory_.Make(group_));
  return machines_.Replace(std::move(machines));
}

std::optional<Fault> CommandExecutor::Prepare(const Checkpoint* checkpoint) {
  if (std::optional<Fault> fault = machines_.Prepare(checkpoint)) return fault;
  if (checkpoint == nullptr) return std::nullopt;
  apply_state_ = checkpoint->apply_state();
  CloseInstance();
  // A machine may have got that far in a peer's snapshot, and not by this replica's votes.
  for (const auto& [smid, saved] : checkpoint->manifest().machines) {
    if (expected_->empty()) break;
    expected_.Edit().erase(expected_->begin(), expected_->upper_bound(saved.position.instance));
  }
  // This node's own proposals that the checkpoint has passed over get no results.
  const auto own = apply_state_.sessions.find(committer_.session());
  if (own == apply_state_.sessions.end()) return std::nullopt;
  const auto [start_count, consumed] = own->second;
  if (committer_.Remembers(start_count, consumed) && start_count == settings_.start_count) {
    committer_.Skip(consumed);
  }
  return std::nullopt;
}

std::optional<Fault> CommandExecutor::Open(const Value& value) {
  SYNOD_CHECK(between_instances() && proposals_.empty());
  if (std::optional<Fault> fault = machines_.CheckLead(apply_state_.mark.instance)) return fault;
  const InstanceId instance = apply_state_.mark.instance + 1;
  if (expected_->contains(instance) &&
      expected_.Edit().extract(instance).mapped() != value.digest() &&
      machines_.LastInstance() >= instance) {
    // Rare: an on-disk machine has executed a value that another history has replaced.
    const Status why =
        Error(StatusCode::kForeignDirectory, "group ", group_,
              " has two histories: this node has executed another value at instance ", instance,
              " than the others have chosen");
    alarm_.ReportFork(why.message());
    return Fault{why, /*fatal=*/true, Fault::Doubt::kLog};
  }
  const std::optional<ApplyState::Proposals> proposals = apply_state_.Open(value);
  if (!proposals) {
    return Fault{Error(StatusCode::kCorruption, "instance ", apply_state_.mark.instance,
                       " is malformed, or was written by a later release"),
                 /*fatal=*/true, Fault::Doubt::kLog};
  }
  proposals_ = *proposals;
  value_ = value.bytes();
  if (proposals_.empty()) CloseInstance();
  return std::nullopt;
}

Result<Capture> CommandExecutor::Freeze(bool complete) {
  SYNOD_CHECK(between_instances());
  Capture capture;
  capture.manifest.group = group_;
  capture.manifest.block_bytes = CheckpointBlockBytes(settings_);
  capture.manifest.apply_states = replay_points_.AllBefore(apply_state_.mark.instance);
  capture.manifest.apply_states.push_back(apply_state_);
  SYNOD_RETURN_IF_ERROR(machines_.Freeze(complete, capture));
  return capture;
}

std::optional<Fault> CommandExecutor::Step(std::vector<Committer::Outcome>& outcomes) {
  SYNOD_CHECK(!between_instances());
  if (!proposals_.empty()) {
    const ApplyState::Proposal& proposal = proposals_.front();
    const bool own =
        proposal.directory == committer_.session() && proposal.start_count == settings_.start_count;
    const ApplyState::Verdict verdict = apply_state_.Judge(proposal, next_, skipped_);
    if (verdict == ApplyState::Verdict::kExecute) {
      if (std::optional<Fault> fault = Execute(proposal, own, outcomes)) return fault;
    } else if (verdict == ApplyState::Verdict::kWrongTerm && own) {
      // Rare: a proposal is chosen after its term has ended.
      outcomes.push_back({proposal.sequence, Error(StatusCode::kTermChanged, "the term of group ",
                                                   group_, " is now ", apply_state_.term)});
    } else if (verdict == ApplyState::Verdict::kSkipped && own) {
      // Rare: a proposal is skipped while its caller waits. An absent replica may have executed it.
      outcomes.push_back(
          {proposal.sequence,
           Status::OutcomeUnknown(StatusCode::kStateMachineError, "the command has been skipped")});
    }
    if (verdict != ApplyState::Verdict::kRepeat) apply_state_.Consume(proposal);
    executed_ = {apply_state_.mark.instance, next_++};
    proposals_.Pop();
    if (!proposals_.empty()) return std::nullopt;
  }
  if (std::optional<Fault> fault = machines_.EndBatch()) return fault;
  CloseInstance();
  return std::nullopt;
}

std::optional<Fault> CommandExecutor::Execute(const ApplyState::Proposal& proposal, bool own,
                                              std::vector<Committer::Outcome>& outcomes) {
  const Command command{.value = proposal.entry.value,
                        .group = group_,
                        .position = {apply_state_.mark.instance, next_},
                        .term = apply_state_.term,
                        .time = apply_state_.time,
                        .proposer = proposal.origin,
                        .context = own ? committer_.PinContext(proposal.sequence) : nullptr};
  std::optional<std::string> result;
  if (std::optional<Fault> fault = machines_.Execute(proposal.entry.smid, command, result)) {
    if (command.context != nullptr) committer_.UnpinContext(proposal.sequence);
    fault->command = command.position;
    return fault;
  }
  if (own && result) {
    if (outcomes.empty()) outcomes.reserve(std::min(proposals_.size(), kMostOutcomes));
    outcomes.emplace_back(proposal.sequence,
                          Receipt{*std::move(result), command.position, command.term});
  } else if (own) {
    outcomes.push_back({proposal.sequence, Committer::ResultLost()});
  }
  return std::nullopt;
}

void CommandExecutor::CloseInstance() {
  executed_ = EndOf(apply_state_.mark.instance);
  proposals_ = {};
  next_ = 0;
  value_ = {};
  replay_points_.Offer(apply_state_);
}

Result<std::string> CommandExecutor::Answer(PendingRead& read) {
  return read.visitor ? machines_.Visit(read.smid, read.visitor) : std::string();
}

}  // namespace synod
