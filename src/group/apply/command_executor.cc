#include "group/apply/command_executor.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"

namespace synod {

namespace {

constexpr std::size_t kMostCompletions = 1024;  // For which room is made in advance.
constexpr std::string_view kResultsPart = "results";

Fault MalformedInstance(InstanceId instance) {
  return {Error(StatusCode::kCorruption, "instance ", instance,
                " is malformed, or was written by a later release"),
          /*fatal=*/true, Fault::Doubt::kLog};
}

Fault NeedsVersion(std::string_view what, std::uint64_t needed, std::uint64_t own) {
  return {Error(StatusCode::kNotUpgraded, what, " needs application version ", needed,
                ", and this node has ", own),
          /*fatal=*/true};
}

}  // namespace

CommandExecutor::CommandExecutor(GroupId group, const GroupSettings& settings,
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
  if (ResultTable* const table = results_.Find()) table->Clear();
  journal_.reset();
  CloseInstance();
  SYNOD_ASSIGN_OR_RETURN(StateMachines machines, factory_.Make(group_));
  return machines_.Replace(std::move(machines));
}

std::optional<Fault> CommandExecutor::Prepare(const Checkpoint* checkpoint) {
  const std::uint64_t needed =
      checkpoint != nullptr ? checkpoint->apply_state().min_application_version : 0;
  if (needed > settings_.application_version) {
    return NeedsVersion("the checkpoint", needed, settings_.application_version);
  }
  if (std::optional<Fault> fault = machines_.Prepare(checkpoint)) return fault;
  if (checkpoint == nullptr) return std::nullopt;
  if (std::optional<Fault> fault = RestoreResults(*checkpoint)) return fault;
  apply_state_ = checkpoint->apply_state();
  CloseInstance();
  // A machine may have got that far in a peer's snapshot, and not by this replica's votes.
  for (const auto& [smid, saved] : checkpoint->manifest().machines) {
    if (expected_->empty()) break;
    expected_.Edit().erase(expected_->begin(), expected_->upper_bound(saved.position.instance));
  }
  CompletePassedProposals();
  return std::nullopt;
}

// Ends this node's own proposals that a restored checkpoint already holds. Only the routed ones
// have their results in it, so the outcome of the others is unknown.
void CommandExecutor::CompletePassedProposals() {
  const auto own = apply_state_.sessions.find(committer_.session());
  if (own == apply_state_.sessions.end()) return;
  const auto [start_count, consumed] = own->second;
  if (!committer_.Remembers(start_count, consumed) || start_count != settings_.start_count) return;
  std::vector<Committer::Completion> completions;
  for (std::uint64_t next = std::min(committer_.floor(), consumed); next <= consumed;) {
    std::optional<RoutedOutcomes::Page> page;
    if (ResultTable* const table = results_.Find()) {
      page = table->routed().ReadPage(own->first, next);
    }
    if (!page || page->start != settings_.start || page->count == 0) page = {.first = consumed + 1};
    for (; next < page->first; ++next) {
      // Rare: a checkpoint passes over this node's own proposal.
      completions.emplace_back(next, ReceiptOf(group_, {}));
    }
    Decoder in(page->outcomes);
    for (next = page->first; !in.empty(); ++next) {
      completions.emplace_back(next, ReceiptOf(group_, TakeOutcome(in)));
    }
  }
  committer_.Complete(completions);
}

std::optional<Fault> CommandExecutor::RestoreResults(const Checkpoint& checkpoint) {
  if (ResultTable* const table = results_.Find()) table->Clear();
  if (!checkpoint.manifest().machines.contains(kResultsSmid)) return std::nullopt;
  return machines_.ReadSnapshot(kResultsSmid, checkpoint, [&](SnapshotReader& in) {
    SYNOD_ASSIGN_OR_RETURN(const std::string bytes, in.ReadAll(kResultsPart));
    if (results_.Get().Decode(bytes, checkpoint.instance())) return Status::Ok();
    return Status(StatusCode::kUnsupported, "the checkpoint's results are of a later release");
  });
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
  if (!proposals) return MalformedInstance(apply_state_.mark.instance);
  if (ResultTable* const table = results_.Find()) table->Expire(apply_state_.time);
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
  // Release 1.0 would overlook the version, but stops at the results.
  if (!results_.used() && apply_state_.min_application_version == 0) return capture;
  const InstanceId trimmed = capture.manifest.apply_states.front().mark.instance;
  capture.manifest.machines[kResultsSmid] = {executed_, /*on_disk=*/false, /*saved=*/true};
  capture.snapshots.emplace(kResultsSmid,
                            Snapshot([bytes = results_.Get().Encode(trimmed)](SnapshotWriter& out) {
                              return out.Append(kResultsPart, bytes);
                            }));
  return capture;
}

std::optional<Fault> CommandExecutor::Step(std::vector<Committer::Completion>& completions) {
  SYNOD_CHECK(!between_instances());
  if (!proposals_.empty()) {
    if (std::optional<Fault> fault = Take(proposals_.front(), completions)) return fault;
    executed_ = {apply_state_.mark.instance, next_++};
    proposals_.Pop();
    if (!proposals_.empty()) return std::nullopt;
  }
  // Before the machines write the batch, so that a crash leaves no command without its result.
  const Status journaled =
      journal_ ? journal_->Flush(results_.Get().ids(), executed_) : Status::Ok();
  if (!journaled.ok()) {
    machines_.services().reporter.Debug("group ", group_, ": cannot save results: ", journaled);
  }
  if (std::optional<Fault> fault = machines_.EndBatch()) return fault;
  CloseInstance();
  return std::nullopt;
}

// After a fault nothing has changed.
std::optional<Fault> CommandExecutor::Take(const ApplyState::Proposal& proposal,
                                           std::vector<Committer::Completion>& completions) {
  const ApplyState::Verdict verdict = apply_state_.Judge(proposal, next_, skipped_);
  const bool routed = proposal.routed != StartId{};
  if (verdict == ApplyState::Verdict::kRepeat) {
    const auto session = apply_state_.sessions.find(proposal.directory);
    if (routed && session != apply_state_.sessions.end()) {
      results_.Get().routed().Keep(proposal, session->second, apply_state_.time, nullptr);
    }
    return std::nullopt;
  }
  const bool own =
      proposal.directory == committer_.session() && proposal.start_count == settings_.start_count;
  const Judged judged{proposal, Unwrap(proposal.entry), verdict, own};
  Outcome outcome;
  std::optional<Fault> fault =
      judged.entry.request ? DecideRequest(judged, outcome) : Decide(judged, outcome);
  if (fault) return fault;
  apply_state_.Consume(proposal);
  if (routed) {
    results_.Get().routed().Keep(proposal, {proposal.start_count, proposal.sequence},
                                 apply_state_.time, &outcome);
  }
  if (!own) return std::nullopt;
  if (completions.empty()) completions.reserve(std::min(proposals_.size(), kMostCompletions));
  completions.emplace_back(proposal.sequence, ReceiptOf(group_, std::move(outcome)));
  return std::nullopt;
}

std::optional<Fault> CommandExecutor::Decide(const Judged& judged, Outcome& outcome) {
  if (judged.verdict == ApplyState::Verdict::kExecute) return Execute(judged, outcome);
  // Rare: a proposal is chosen after its term has ended, or has been skipped.
  outcome.kind = judged.verdict == ApplyState::Verdict::kWrongTerm ? Outcome::Kind::kWrongTerm
                                                                   : Outcome::Kind::kSkipped;
  outcome.term = apply_state_.term;
  return std::nullopt;
}

// For a proposal with a request id. One that repeats an id gets the first result, even if its own
// `if_term` has failed since.
std::optional<Fault> CommandExecutor::DecideRequest(const Judged& judged, Outcome& outcome) {
  const Position position{apply_state_.mark.instance, next_};
  const std::optional<ClientRequest>& request = judged.entry.request;
  SYNOD_CHECK(request.has_value());
  apply_state_.past_1_0 = true;  // Executed or not, it puts the table into checkpoints.
  RequestIdTable& table = results_.Get().ids();
  if (auto known = table.Judge(*request, apply_state_.time, proposals_.result_bytes())) {
    table.NotePassedOver(position);
    outcome = *std::move(known);
    return std::nullopt;
  }
  if (std::optional<Fault> fault = Decide(judged, outcome)) return fault;
  if (judged.verdict != ApplyState::Verdict::kExecute) {
    table.NotePassedOver(position);
    return std::nullopt;
  }
  if (machines_.IsOnDisk(request->smid)) {
    if (!journal_) {
      journal_ = std::make_unique<ResultJournal>(machines_.services().files, JournalPath());
    }
    if (outcome.kind == Outcome::Kind::kLost) {
      outcome = journal_->Recall(request->id, position);
    } else {
      journal_->Add(request->id, outcome);
    }
  }
  table.Remember(*request, apply_state_.time, outcome);
  table.NoteExecuted(position);
  return std::nullopt;
}

// The outcome stays kLost if an on-disk machine already holds the command.
std::optional<Fault> CommandExecutor::Execute(const Judged& judged, Outcome& outcome) {
  const auto& [proposal, entry, verdict, own] = judged;
  if (entry.malformed) return MalformedInstance(apply_state_.mark.instance);
  if (entry.min_application_version > settings_.application_version) {
    Fault fault = NeedsVersion("it", entry.min_application_version, settings_.application_version);
    fault.command = Position{apply_state_.mark.instance, next_};
    return fault;
  }
  const Command command{.value = entry.value,
                        .group = group_,
                        .position = {apply_state_.mark.instance, next_},
                        .term = apply_state_.term,
                        .time = apply_state_.time,
                        .proposer = proposal.origin,
                        .context = own ? committer_.PinContext(proposal.sequence) : nullptr,
                        .node = settings_.node};
  std::optional<std::string> result;
  if (std::optional<Fault> fault = machines_.Execute(entry.smid, command, entry.wake_up, result)) {
    if (command.context != nullptr) committer_.UnpinContext(proposal.sequence);
    fault->command = command.position;
    return fault;
  }
  // Release 1.0 passes over a wrapper that is not executed, such as a wake-up of an earlier term.
  if (entry.smid != proposal.entry.smid) {
    apply_state_.past_1_0 = true;
    apply_state_.min_application_version =
        std::max(apply_state_.min_application_version, entry.min_application_version);
  }
  if (!result) return std::nullopt;
  outcome = {Outcome::Kind::kExecuted, command.position, command.term, *std::move(result)};
  return std::nullopt;
}

void CommandExecutor::CloseInstance() {
  executed_ = EndOf(apply_state_.mark.instance);
  proposals_ = {};
  next_ = 0;
  value_ = {};
  replay_points_.Offer(apply_state_);
}

std::string CommandExecutor::JournalPath() const {
  return Text(settings_.checkpoint_directory, "/", JournalName(group_));
}

void CommandExecutor::DestroyMachines() {
  const bool may_have_journal = machines_.any_on_disk();
  machines_.Destroy();
  if (may_have_journal) ResultJournal::Remove(machines_.services().files, JournalPath());
}

Result<std::string> CommandExecutor::Answer(PendingRead& read) {
  return read.visitor ? machines_.Visit(read.smid, read.visitor) : std::string();
}

}  // namespace synod
