#include "group/calls/proposal_checks.h"

#include <algorithm>

#include "base/check.h"
#include "base/text.h"

namespace synod {
namespace {

// Whether `why` leaves the group's other replicas able to take proposals.
bool IsAboutTheReplica(const Status& why) {
  return why.code() == StatusCode::kGroupStopped || why.code() == StatusCode::kNotMember;
}

}  // namespace

void ProposalChecks::Close(const Status& why) {
  if (closed_.ok() || IsAboutTheReplica(closed_)) closed_ = why;
}

void ProposalChecks::Reopen() {
  if (IsAboutTheReplica(closed_)) closed_ = Status::Ok();
}

bool ProposalChecks::IsClosed(bool routed) const {
  return !closed_.ok() && !(routed && IsAboutTheReplica(closed_));
}

// Time spent without a master is not held against the queue: it says nothing about load.
Status ProposalChecks::Admit(Smid smid, Duration timeout, const SendWindow& window, bool routed,
                             Time now) const {
  if (IsClosed(routed)) return closed_;
  if (!routed) SYNOD_RETURN_IF_ERROR(CheckSmid(smid));
  const LiveSettings& limits = settings_.live;
  if (window.waiting() >= limits.max_waiters) {
    return Error(StatusCode::kTooManyWaiters, window.waiting(), " proposals wait in group ",
                 group_);
  }
  const Fifo<PendingProposal>& proposals = window.proposals();
  const auto waited = [&](std::size_t index) {
    if (index == proposals.size()) return Duration::zero();
    return std::max(now - std::max(proposals[index].submitted, master_since_), Duration::zero());
  };
  if (const Duration longest = waited(0); longest > limits.max_wait.load()) {
    return Error(StatusCode::kWaitTooLong, "an earlier proposal to group ", group_, " has waited ",
                 Milliseconds(longest), " ms");
  }
  if (const Duration line = waited(window.numbered()); timeout <= line) {
    return Error(StatusCode::kDeadlineUnreachable, "the timeout is ", Milliseconds(timeout),
                 " ms, and the line for group ", group_, " takes ", Milliseconds(line));
  }
  return Status::Ok();
}

Status ProposalChecks::Screen(const PendingProposal& proposal, const Membership& membership,
                              bool routed, Time now) const {
  SYNOD_CHECK(smids_ != nullptr);
  Status why = CheckMembers(proposal, membership, routed);
  if (why.ok()) return why;
  if (NeedsSearch(proposal, routed)) return {StatusCode::kNotReady, why.message()};
  // Nodes that were upgraded together may all be starting, and are given a lease to report. A
  // replica that is catching up may yet find that the log vouches for them.
  if (why.code() == StatusCode::kNotReady && now >= After(master_since_, 10 * settings_.retry) &&
      (routed || executed_version_ >= membership.version)) {
    return {StatusCode::kNotUpgraded, why.message()};
  }
  return why;
}

// An SMID that this node has registered is no mistake of the caller's if the members lack it.
Status ProposalChecks::CheckMembers(const PendingProposal& proposal, const Membership& membership,
                                    bool routed) const {
  Status fit = CheckSoftware(proposal, membership, routed);
  if (fit.ok() || software_.own().Lacks(proposal.smid)) {
    SYNOD_RETURN_IF_ERROR(CheckSmid(proposal.smid));
  }
  return fit;
}

Status ProposalChecks::CheckSmid(Smid smid) const {
  if (smids_ == nullptr || std::ranges::find(*smids_, smid) != smids_->end()) return Status::Ok();
  return Error(StatusCode::kUnknownStateMachine, "group ", group_,
               " has no state machine with SMID ", smid);
}

// For a routed proposal it is the master that checks that no member runs release 1.0.
Status ProposalChecks::CheckSoftware(const PendingProposal& proposal, const Membership& membership,
                                     bool routed) const {
  if (proposal.has_id && !routed) {
    SYNOD_RETURN_IF_ERROR(software_.CheckMayPass10(membership, needs_));
  }
  return software_.CheckProposal(membership, needs_, proposal.smid,
                                 proposal.min_application_version);
}

}  // namespace synod
