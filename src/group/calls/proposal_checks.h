#pragma once

#include <vector>

#include "group/calls/send_window.h"
#include "group/env/settings.h"
#include "group/env/software_table.h"
#include "synod/status.h"

namespace synod {

// Decides which proposals a group's Committer refuses. Each is checked twice: Admit looks at the
// queue when the call is made, and Screen at the members' software before the first sending, and
// again after a change of members. `routed` is as in the Committer. Not thread-safe.
class ProposalChecks {
 public:
  // The references must outlive it.
  ProposalChecks(GroupId group, const GroupSettings& settings, const SoftwareTable& software)
      : group_(group), settings_(settings), software_(software) {}

  // The group's SMIDs, sorted. They must outlive this object, and be set before any Screen.
  void SetSmids(const std::vector<Smid>& smids) { smids_ = &smids; }

  // What the log needs, by this node's replica or by the master's.
  void RaiseNeeds(const LogNeeds& needs) { needs_.Raise(needs); }

  // This node's replica has executed the log up to a term of the members with this version.
  void set_executed_version(std::uint64_t version) { executed_version_ = version; }

  // When the search began from which a node outside the group has the members and SMIDs. They may
  // be out of date for a later proposal, so that is not refused before another search.
  void set_located_at(Time time) { located_at_ = time; }
  bool NeedsSearch(const PendingProposal& proposal, bool routed) const {
    return routed && proposal.submitted > located_at_;
  }

  // When the present master became known, or kNever if none is.
  void set_master_since(Time since) { master_since_ = since; }
  bool has_master() const { return master_since_ != kNever; }

  // Has Admit fail with `why`. A reason that is only about this node's replica holds only while
  // the proposals are not routed, and until Reopen or the next Close. Any other is final.
  void Close(const Status& why);
  void Reopen();
  bool IsClosed(bool routed) const;
  const Status& why_closed() const { return closed_; }

  // Whether a new proposal may join those in `window`.
  Status Admit(Smid smid, Duration timeout, const SendWindow& window, bool routed, Time now) const;

  // Whether every member would execute `proposal`. NotReady means that it must wait: for a member's
  // report, for the replica to catch up, or for a search. Any other failure is a refusal. Loop
  // only.
  Status Screen(const PendingProposal& proposal, const Membership& membership, bool routed,
                Time now) const;

 private:
  Status CheckSmid(Smid smid) const;
  Status CheckMembers(const PendingProposal& proposal, const Membership& membership,
                      bool routed) const;
  Status CheckSoftware(const PendingProposal& proposal, const Membership& membership,
                       bool routed) const;

  const GroupId group_;
  const GroupSettings& settings_;
  const SoftwareTable& software_;
  const std::vector<Smid>* smids_ = nullptr;  // Null until they are known.
  LogNeeds needs_;
  std::uint64_t executed_version_ = 0;
  Time located_at_{};
  Time master_since_ = kNever;
  Status closed_;  // OK unless Close has been called.
};

}  // namespace synod
