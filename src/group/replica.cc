#include "group/replica.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace synod {

Replica::Replica(GroupId group, const ProtocolSettings& settings, StateMachines machines,
                 Committer& committer)
    : group_(group), settings_(settings), machines_(std::move(machines)), committer_(committer) {}

std::optional<Replica::Fault> Replica::Open(const Value& value) {
  ++instance_;
  const std::optional<Batch> batch = ParseBatch(value.view());
  if (!batch) return Unreadable();
  std::vector<Proposal> steps;
  for (const Run& run : batch->runs) {
    if (run.count > run.entries.size()) return Unreadable();
    if (steps.empty()) steps.reserve(run.count);
    Decoder in(run.entries);
    for (std::uint64_t i = 0; i < run.count; ++i) {
      steps.push_back({run.origin, run.start_count, run.first + i, run.floor, TakeEntry(in)});
    }
    if (!in.finished()) return Unreadable();
  }
  ledger_.time = std::max(ledger_.time, batch->time);
  if (batch->kind == BatchKind::kTerm) {
    ledger_.term = Term{instance_};
    ledger_.term_ballot = batch->ballot;
  }
  if (steps.empty()) {
    executed_ = EndOf(instance_);
  } else {
    steps_ = std::move(steps);
    value_ = value.bytes();
  }
  return std::nullopt;
}

std::optional<Replica::Fault> Replica::Step(std::vector<Committer::Outcome>& outcomes) {
  const Proposal& proposal = steps_[next_];
  Ledger::Session& session = ledger_.sessions[proposal.origin];
  if (proposal.start_count > session.start_count) session = {proposal.start_count, 0};
  // Anything else is a copy of one already consumed, or has overtaken one that was lost.
  if (proposal.start_count == session.start_count &&
      proposal.sequence == std::max(session.consumed + 1, proposal.floor)) {
    if (std::optional<Fault> fault = Consume(proposal, outcomes)) return fault;
    session.consumed = proposal.sequence;
  }
  executed_ = {instance_, static_cast<std::uint32_t>(next_)};
  if (++next_ == steps_.size()) {
    executed_ = EndOf(instance_);
    steps_ = std::vector<Proposal>();
    next_ = 0;
    value_ = {};
  }
  return std::nullopt;
}

std::optional<Replica::Fault> Replica::Consume(const Proposal& proposal,
                                               std::vector<Committer::Outcome>& outcomes) {
  const Entry& entry = proposal.entry;
  const bool own =
      proposal.origin == settings_.self && proposal.start_count == settings_.start_count;
  if (entry.if_term && *entry.if_term != ledger_.term) {
    if (own) {
      outcomes.push_back(
          {proposal.sequence, Error(StatusCode::kTermChanged, "the term of group ", group_, " is ",
                                    ledger_.term, ", not ", *entry.if_term)});
    }
    return std::nullopt;
  }
  const auto machine = machines_.find(entry.smid);
  if (machine == machines_.end()) {
    return Fault{Error(StatusCode::kUnknownStateMachine, "instance ", instance_, " is for SMID ",
                       entry.smid, ", which is not registered on this node"),
                 /*fatal=*/true};
  }
  const Command command{.value = entry.value,
                        .group = group_,
                        .position = {instance_, static_cast<std::uint32_t>(next_)},
                        .term = ledger_.term,
                        .time = ledger_.time,
                        .proposer = proposal.origin,
                        .context = own ? committer_.PinContext(proposal.sequence) : nullptr};
  try {
    Result<std::string> result = machine->second->Execute(command);
    if (!result.ok()) {
      if (command.context != nullptr) committer_.UnpinContext(proposal.sequence);
      return Fault{result.status(), /*fatal=*/false};
    }
    if (own) {
      outcomes.push_back(
          {proposal.sequence, Receipt{std::move(result).value(), command.position, command.term}});
    }
    return std::nullopt;
  } catch (...) {
    return Fault{Error(StatusCode::kStateMachineError, "SMID ", entry.smid, " threw at instance ",
                       instance_, ": ", DescribeException()),
                 /*fatal=*/true};
  }
}

Result<std::string> Replica::Answer(PendingRead& read) {
  try {
    return read.visitor(*machines_.at(read.smid));
  } catch (...) {
    return Error(StatusCode::kStateMachineError, "the read threw: ", DescribeException());
  }
}

Replica::Fault Replica::Unreadable() const {
  return {Error(StatusCode::kCorruption, "instance ", instance_,
                " is malformed, or was written by a later release"),
          /*fatal=*/true};
}

}  // namespace synod
