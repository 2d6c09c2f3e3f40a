// How a replica goes from one version of the membership to the next.
#include <utility>

#include "base/check.h"
#include "base/overloaded.h"
#include "instance/instance.h"

namespace synod {

void Instance::Found(Membership membership) {
  if (membership_.version == 0) membership_ = std::move(membership);
}

void Instance::OnNotice(NodeId from, const Membership& membership, const Mark& mark) {
  if (membership.version > membership_.version) Adopt(membership);
  learner_.LearnDecidedVotes();
  if (seated()) NoteMark(from, mark);
}

void Instance::ProposeChange(Membership next, Time now) {
  SYNOD_CHECK(CanChange() && next.version == membership_.version + 1);
  Value record = format_.ChangeRecord(next);
  next.since = proposer_->proposed() + 1;
  next.decided = proposer_->ballot();
  change_ = std::make_unique<Membership>(std::move(next));
  proposer_->Propose(std::move(record), now);
  Settle(now);
}

// Votes that follow a recovered change have lower ballots than it has, and so were never chosen.
std::deque<Value> Instance::Opening(const Ballot& ballot) {
  std::deque<Value> values = candidate_->RecoveredValues(chosen().instance);
  for (std::size_t i = 0; i < values.size(); ++i) {
    std::optional<Membership> next = format_.ParseChange(values[i]);
    // Only a faulty peer can have made one for another version, and that changes nothing.
    if (!next || next->version != membership_.version + 1) continue;
    // Rare: a new master finds a change among the votes, and stops there.
    next->since = chosen().instance + i + 1;
    next->decided = ballot;
    change_ = std::make_unique<Membership>(*std::move(next));
    values.resize(i + 1);
    return values;
  }
  values.push_back(format_.TermRecord(ballot));
  return values;
}

// The last master stands first, so that a change moves no group.
void Instance::Adopt(Membership next) {
  const bool placed = proposer_ && transfer_.placed();
  Resign();
  membership_ = std::move(next);
  outbox_.SaveMembership(membership_);
  if (!seated()) learner_.StopFetching();
  const NodeId last_master = membership_.decided.member;
  const bool stays = membership_.IsVoter(last_master) && peers_.IsUp(last_master);
  successor_ = stays ? Successor{last_master, placed} : Successor{};
  lost_last_attempt_ = false;
  stand_at_ = kNever;
}

// The mark is stored with or before any promise, so a majority of this version's promises or votes
// is a majority that durably has all that the earlier versions chose.
bool Instance::MayVote() const {
  return seated() && membership_.IsVoter(settings_.self) && chosen().instance >= membership_.since;
}

bool Instance::Heeds(NodeId from, const Message& message) const {
  const auto is_current = [&](const Ballot& ballot) {
    return ballot.membership_version == membership_.version && membership_.IsVoter(from);
  };
  const auto owns = [&](const Ballot& ballot) {
    return is_current(ballot) && ballot.member == from;
  };
  const bool follows = seated() && chosen().instance >= membership_.since;
  return std::visit(
      Overloaded{[&](const Fetch&) { return true; }, [&](const Fetched&) { return seated(); },
                 [&](const PreVote&) { return MayVote() && membership_.IsVoter(from); },
                 [&](const PreVoteReply&) { return MayVote() && membership_.IsVoter(from); },
                 [&](const Prepare& prepare) { return MayVote() && owns(prepare.ballot); },
                 [&](const Promise& promise) { return MayVote() && is_current(promise.ballot); },
                 [&](const Accept& accept) { return follows && owns(accept.ballot); },
                 [&](const Announce& announce) { return follows && owns(announce.ballot); },
                 [&](const Accepted&) { return MayVote(); },
                 [&](const Reject&) { return MayVote() && membership_.seats.contains(from); }},
      message);
}

}  // namespace synod
