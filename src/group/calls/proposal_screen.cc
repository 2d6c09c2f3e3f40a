#include "group/calls/proposal_screen.h"

#include <cstddef>
#include <limits>

#include "group/format/batch.h"

namespace synod {
namespace {

constexpr Term kImpossibleTerm{std::numeric_limits<std::uint64_t>::max()};

}  // namespace

Status ProposalScreen::Judge(const PendingProposal& proposal, const Sending& sending) {
  Status why = checks_.Screen(proposal, sending.membership, sending.routed, sending.now);
  if (why.code() == StatusCode::kNotReady) {
    needs_search_ = checks_.NeedsSearch(proposal, sending.routed);
  }
  return why;
}

bool ProposalScreen::ScreenNumbered(const Sending& sending) {
  for (std::uint64_t next = window_.first_unchosen(); next < window_.end(); ++next) {
    PendingProposal& proposal = window_.proposals()[next - window_.floor()];
    if (proposal.withdrawn) continue;
    Status why = Judge(proposal, sending);
    if (why.code() == StatusCode::kNotReady) return false;
    if (!why.ok()) Withdraw(proposal, std::move(why));
  }
  screened_ = sending.membership.version;
  return true;
}

// The earlier members may have chosen the proposal, and later ones cannot pass it. So its number
// goes to an entry that is never executed. The log consumes only one of the two, and the caller
// gets the true result or else `why`, for certain.
void ProposalScreen::Withdraw(PendingProposal& proposal, Status why) {
  const EntryHeader header({proposal.smid, kImpossibleTerm, {}});
  calls_.Take(header.view().size());
  calls_.Return(proposal.entry.size());
  window_.Replace(proposal, Bytes::CopyOf(header.view()));
  proposal.withdrawn = true;
  if (proposal.ended || !proposal.done) return;
  proposal.done = [done = std::move(proposal.done),
                   why = std::move(why)](Result<Receipt> end) mutable {
    if (end.status().code() == StatusCode::kTermChanged) end = why;
    done(std::move(end));
  };
}

bool ProposalScreen::PassFirstWaiting(const Sending& sending) {
  return Judge(window_.proposals()[window_.numbered()], sending).ok();
}

std::vector<std::pair<PendingProposal*, Status>> ProposalScreen::FindRefused(
    const Sending& sending) const {
  std::vector<std::pair<PendingProposal*, Status>> refused;
  for (std::size_t i = window_.numbered(); i < window_.proposals().size(); ++i) {
    PendingProposal& proposal = window_.proposals()[i];
    // A proposal with a context is never routed. It is screened once this node has a replica.
    if (sending.routed && proposal.context != nullptr) continue;
    Status why = checks_.Screen(proposal, sending.membership, sending.routed, sending.now);
    if (why.ok()) continue;
    if (why.code() == StatusCode::kNotReady) break;
    // Rare: a proposal is refused, since a member has not been upgraded for it.
    refused.emplace_back(&proposal, std::move(why));
  }
  return refused;
}

}  // namespace synod
