#pragma once

#include <cstdint>
#include <deque>
#include <map>

#include "base/backoff.h"
#include "instance/context.h"
#include "instance/outbox.h"

namespace synod {

// One attempt to become master: a pre-vote, then a paged prepare.
class Candidate {
 public:
  Candidate(const ProtocolSettings& settings, const Membership& membership, Outbox& outbox,
            const PreVote& pre_vote, Duration patience, Time now);

  bool preparing() const { return ballot_ != Ballot{}; }
  const Ballot& ballot() const { return ballot_; }

  void OnPreVoteReply(NodeId from, const PreVoteReply& reply);

  // Whether a majority would follow, counting none that knows more than `chosen`: a candidate
  // catches up before it takes promises, and so never holds up a group while it does.
  bool WouldWin(InstanceId chosen) const;

  void StartPrepare(const Ballot& ballot, InstanceId chosen, Time now);
  void OnPromise(NodeId from, const Promise& promise, Time now);

  // Whether a majority has listed all its votes, and `chosen` covers what they left out.
  bool HasWon(InstanceId chosen) const;

  // Once a majority has listed its votes: the first instance after `chosen` for which lost votes
  // leave open what may have been chosen, or zero. The candidate then needs more promises.
  InstanceId FirstUndecidable(InstanceId chosen) const;

  // What must be proposed again, for the instances from `chosen` + 1 on.
  std::deque<Value> RecoveredValues(InstanceId chosen) const;

  // Repeats unanswered requests. False once the attempt has failed.
  bool Tick(Time now);

 private:
  void RequestPages(Time now);
  Prepare PrepareFrom(InstanceId from) const { return {ballot_, from, /*knows_lost_votes=*/true}; }
  std::size_t promises() const { return membership_.voters.size() - next_page_.size(); }

  const ProtocolSettings& settings_;
  const Membership& membership_;
  Outbox& outbox_;
  const PreVote pre_vote_;
  const Duration patience_;
  Time expires_;
  Time repeat_at_ = kNever;
  Backoff
      prepare_backoff_;  // A prepare is repeated less and less often: each answer may be a page.

  std::map<NodeId, InstanceId> willing_;  // With each one's chosen mark.

  Ballot ballot_;
  std::map<NodeId, InstanceId> next_page_;  // Of the voters that have not finished their list.
  InstanceId must_learn_ = 0;
  std::map<InstanceId, Vote> highest_votes_;
  std::map<InstanceId, std::map<NodeId, Ballot>> lost_votes_;
};

}  // namespace synod
