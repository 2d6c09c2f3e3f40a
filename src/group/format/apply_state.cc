#include "group/format/apply_state.h"

#include <algorithm>

#include "base/check.h"
#include "group/format/exactly_once.h"
#include "group/format/membership_format.h"

namespace synod {
namespace {

constexpr std::uint64_t kInstanceBytes = 64;

}  // namespace

std::optional<ApplyState::Proposals> ApplyState::Proposals::Of(const Batch& batch) {
  Proposals proposals;
  proposals.runs_ = batch.runs;
  proposals.result_bytes_ = batch.result_bytes;
  for (Decoder in(batch.runs); !in.empty();) {
    const Run run = TakeRun(in);
    if (!in.ok() || !HasItsEntries(run)) return std::nullopt;
    proposals.left_ += run.count;
  }
  if (!proposals.empty()) proposals.ReadNext();
  return proposals;
}

void ApplyState::Proposals::ReadNext() {
  ++front_.sequence;
  while (entries_.empty()) {
    Decoder in(runs_);
    const Run run = TakeRun(in);
    SYNOD_CHECK(in.ok());
    runs_ = in.rest();
    entries_ = run.entries;
    front_ = {run.origin, run.directory, run.start_count, run.first, run.floor, {}, run.routed};
  }
  Decoder in(entries_);
  TakeEntry(in, front_.entry);
  entries_ = in.rest();
}

std::optional<ApplyState::Proposals> ApplyState::Open(const Value& value) {
  const std::optional<Batch> batch = ParseBatch(value.view());
  mark = mark.Next(value);
  log_bytes += kInstanceBytes + value.size();
  if (!batch) return std::nullopt;
  time = std::max(time, batch->time);
  if (batch->opens_term()) {
    term = std::max(Term{mark.instance + term_offset}, batch->least_term);
    term_offset = term.value() - mark.instance;
    term_ballot = batch->ballot;
  }
  past_1_0 |= batch->kind == BatchKind::kRaisedTerm || batch->kind == BatchKind::kRunsWithResults;
  if (batch->kind == BatchKind::kChange) {
    const std::optional<Membership> next = DecodeMembership(batch->membership);
    // A replica that went past a change that it cannot read would go on with the old members.
    if (!next) return std::nullopt;
    past_1_0 |= next->past_1_0();
  }
  return Proposals::Of(*batch);
}

ApplyState::Verdict ApplyState::Judge(const Proposal& proposal, std::size_t index,
                                      std::span<const Position> skipped) const {
  const auto found = sessions.find(proposal.directory);
  const Session session = found == sessions.end() ? Session{} : found->second;
  if (proposal.start_count < session.start_count) {
    // Rare: a proposal from before its node's restart comes too late.
    return Verdict::kRepeat;
  }
  const std::uint64_t last = proposal.start_count == session.start_count ? session.consumed : 0;
  const std::uint64_t sequence = proposal.sequence;
  if (JudgeSequence(last, proposal.floor, sequence, sequence) != Sequencing::kNext) {
    // Rare: a proposal is a repeat, or is out of order.
    return Verdict::kRepeat;
  }
  const std::optional<Term>& if_term = proposal.entry.if_term;
  if (if_term && *if_term != term) return Verdict::kWrongTerm;
  const Position position{mark.instance, static_cast<std::uint32_t>(index)};
  return std::ranges::count(skipped, position) != 0 ? Verdict::kSkipped : Verdict::kExecute;
}

void ApplyState::Consume(const Proposal& proposal) {
  sessions[proposal.directory] = {proposal.start_count, proposal.sequence};
  ++consumed;
}

}  // namespace synod
