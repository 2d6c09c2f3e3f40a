#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "group/calls/proposal_checks.h"
#include "group/calls/send_window.h"
#include "group/env/budgets.h"
#include "synod/status.h"

namespace synod {

// Keeps a group's proposals from members that would not execute them. ProposalChecks judges one
// proposal. This class decides which to judge before a sending, and what becomes of those that
// fail. Not thread-safe.
class ProposalScreen {
 public:
  // For whom a run is being made, and when. `routed` is as in the Committer.
  struct Sending {
    const Membership& membership;
    bool routed;
    Time now;
  };

  // The references must outlive it. `calls` is charged for the proposals' entries.
  ProposalScreen(const ProposalChecks& checks, SendWindow& window, Budget& calls)
      : checks_(checks), window_(window), calls_(calls) {}

  // New members may lack what the earlier ones had, so this withdraws the unchosen proposals that
  // they would not execute. False if nothing may be sent yet.
  bool PassNumbered(const Sending& sending) {
    return sending.membership.version == screened_ || ScreenNumbered(sending);
  }

  // Whether the first proposal that waits for a number may be sent.
  bool PassFirstWaiting(const Sending& sending);

  // The waiting proposals that must be refused, and why. It stops at one that cannot be judged yet.
  std::vector<std::pair<PendingProposal*, Status>> FindRefused(const Sending& sending) const;

  // The numbered proposals are screened again, even for the same members.
  void Forget() { screened_ = 0; }

  // Whether a proposal is held back that only a newer location can refuse.
  bool needs_search() const { return needs_search_; }
  void OnLocated() { needs_search_ = false; }

 private:
  bool ScreenNumbered(const Sending& sending);
  Status Judge(const PendingProposal& proposal, const Sending& sending);
  void Withdraw(PendingProposal& proposal, Status why);

  const ProposalChecks& checks_;
  SendWindow& window_;
  Budget& calls_;

  // The version of the members for which the window's unchosen proposals are screened, or zero.
  std::uint64_t screened_ = 0;
  bool needs_search_ = false;
};

}  // namespace synod
