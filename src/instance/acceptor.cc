#include "instance/acceptor.h"

#include <utility>

#include "base/check.h"

namespace synod {

Acceptor::Acceptor(Recovered recovered, Outbox& outbox)
    : outbox_(outbox), promised_(recovered.promised), chosen_(recovered.chosen.instance) {
  for (Vote& vote : recovered.votes) {
    SYNOD_CHECK(vote.instance == chosen_ + votes_.size() + 1);
    if (vote.lost) {
      last_lost_ = vote.instance;
    } else if (vote.ballot == promised_ && vote.instance == next_acceptable()) {
      through_ = vote.instance;
    }
    // Rare: a start finds a vote that is not known to be chosen.
    votes_.Push(std::move(vote));
  }
}

const Vote* Acceptor::VoteAt(InstanceId instance) const {
  if (instance <= chosen_ || instance - chosen_ > votes_.size()) return nullptr;
  return &votes_[instance - chosen_ - 1];
}

InstanceId Acceptor::FirstLostVote() const {
  for (InstanceId instance = chosen_ + 1; instance <= last_lost_; ++instance) {
    if (VoteAt(instance)->lost) return instance;
  }
  return 0;
}

void Acceptor::RaisePromise(const Ballot& ballot) {
  SYNOD_CHECK(ballot >= promised_);
  if (ballot == promised_) return;
  promised_ = ballot;
  through_ = 0;
  outbox_.SavePromise(ballot);
}

void Acceptor::ListVotes(std::size_t page_bytes, Promise& promise) const {
  std::size_t bytes = 0;
  InstanceId instance = promise.from;
  if (instance <= chosen_) {
    // Rare: a prepare asks for votes that are chosen and dropped, so the candidate must fetch.
    instance = chosen_ + 1;
  }
  for (; VoteAt(instance) != nullptr && bytes < page_bytes; ++instance) {
    promise.votes.push_back(*VoteAt(instance));
    bytes += sizeof(Vote) + promise.votes.back().value.size();
  }
  promise.more = VoteAt(instance) != nullptr;
}

bool Acceptor::AcceptValue(InstanceId instance, const Value& value) {
  if (instance > next_acceptable()) return false;
  if (instance < next_acceptable()) {
    CountChosenAsAccepted(instance);
    return true;
  }
  // Later votes stay: an older ballot may have got them chosen.
  const Vote vote{instance, promised_, value};
  const bool replaces = VoteAt(instance) != nullptr;
  if (replaces) {
    // Rare: a vote replaces that of an earlier ballot.
    votes_[instance - chosen_ - 1] = vote;
  } else {
    votes_.Push(Vote(vote));
  }
  through_ = instance;
  outbox_.SaveVote(vote, replaces);
  return true;
}

void Acceptor::CountChosenAsAccepted(InstanceId instance) {
  through_ = std::max(through_, std::min(instance, chosen_));
}

void Acceptor::Forget(InstanceId chosen) {
  while (!votes_.empty() && votes_.front().instance <= chosen) votes_.Pop();
  chosen_ = chosen;
}

}  // namespace synod
