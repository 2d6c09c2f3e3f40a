#include "instance/candidate.h"

#include <algorithm>

#include "base/check.h"

namespace synod {
namespace {

constexpr Duration kLongestPrepareWait = Duration::max() / 4;  // The attempt expires long before.

// Whether `promise` lists votes as an acceptor does: one after another, from the first that was
// asked for and is not chosen. So what a master proposes again is never longer than what it was
// sent.
bool IsProperPage(const Promise& promise) {
  InstanceId next = std::max(promise.from, promise.chosen.instance + 1);
  for (const Vote& vote : promise.votes) {
    if (vote.instance != next++) return false;
  }
  return !promise.more || !promise.votes.empty();
}

}  // namespace

Candidate::Candidate(const ProtocolSettings& settings, const Membership& membership, Outbox& outbox,
                     const PreVote& pre_vote, Duration patience, Time now)
    : settings_(settings),
      membership_(membership),
      outbox_(outbox),
      pre_vote_(pre_vote),
      patience_(patience),
      expires_(now + settings.patience),
      repeat_at_(now + settings.retry),
      prepare_backoff_(settings.retry, kLongestPrepareWait) {
  for (const NodeId voter : membership_.voters) outbox_.Send(voter, pre_vote_);
}

void Candidate::OnPreVoteReply(NodeId from, const PreVoteReply& reply) {
  if (reply.attempt != pre_vote_.attempt) return;
  if (reply.willing) {
    willing_[from] = reply.chosen.instance;
  } else {
    willing_.erase(from);
  }
}

bool Candidate::WouldWin(InstanceId chosen) const {
  const auto count =
      std::ranges::count_if(willing_, [&](const auto& voter) { return voter.second <= chosen; });
  return static_cast<std::size_t>(count) >= membership_.majority();
}

void Candidate::StartPrepare(const Ballot& ballot, InstanceId chosen, Time now) {
  SYNOD_CHECK(!preparing() && ballot.member == settings_.self);
  ballot_ = ballot;
  expires_ = now + patience_;
  for (const NodeId voter : membership_.voters) next_page_[voter] = chosen + 1;
  RequestPages(now);
}

void Candidate::OnPromise(NodeId from, const Promise& promise, Time now) {
  const auto page = next_page_.find(from);
  if (promise.ballot != ballot_ || page == next_page_.end() || page->second != promise.from) return;
  if (!IsProperPage(promise)) return;
  expires_ = now + patience_;
  must_learn_ = std::max(must_learn_, promise.chosen.instance);
  for (const Vote& vote : promise.votes) {
    page->second = vote.instance + 1;
    if (vote.ballot.membership_version != membership_.version) {
      // Rare: a vote of an earlier version, which chose nothing beyond its change, is left out.
      continue;
    }
    if (vote.lost) {
      lost_votes_[vote.instance][from] = vote.ballot;
      continue;
    }
    Vote& highest = highest_votes_[vote.instance];
    if (vote.ballot > highest.ballot) highest = vote;
  }
  if (promise.more) {
    // Rare: a promise has another page.
    outbox_.Send(from, PrepareFrom(page->second));
  } else {
    next_page_.erase(page);
  }
}

bool Candidate::HasWon(InstanceId chosen) const {
  return preparing() && promises() >= membership_.majority() && chosen >= must_learn_ &&
         FirstUndecidable(chosen) == 0;
}

// A lost vote does no harm if a vote of its ballot or a later one is readable, since that has the
// same value or would win anyway. Otherwise its voter has said nothing about the instance.
InstanceId Candidate::FirstUndecidable(InstanceId chosen) const {
  if (!preparing() || promises() < membership_.majority()) return 0;
  for (auto lost = lost_votes_.upper_bound(std::max(chosen, must_learn_));
       lost != lost_votes_.end(); ++lost) {
    const auto highest = highest_votes_.find(lost->first);
    const Ballot readable = highest != highest_votes_.end() ? highest->second.ballot : Ballot{};
    std::size_t answers = promises();
    for (const auto& [voter, ballot] : lost->second) {
      if (ballot > readable && !next_page_.contains(voter)) --answers;
    }
    if (answers < membership_.majority()) {
      // Rare: a lost vote leaves an instance undecidable.
      return lost->first;
    }
  }
  return 0;
}

std::deque<Value> Candidate::RecoveredValues(InstanceId chosen) const {
  SYNOD_CHECK(preparing());
  std::deque<Value> values;
  for (auto vote = highest_votes_.upper_bound(chosen); vote != highest_votes_.end(); ++vote) {
    values.resize(vote->first - chosen);  // The empty value, a no-op, fills any gap.
    values.back() = vote->second.value;   // Rare: an earlier ballot's value is proposed again.
  }
  return values;
}

bool Candidate::Tick(Time now) {
  if (now >= expires_) return false;
  if (now < repeat_at_) return true;
  if (preparing()) {
    // Rare: a prepare is sent again.
    RequestPages(now);
  } else {
    repeat_at_ = now + settings_.retry;
    for (const NodeId voter : membership_.voters) outbox_.Send(voter, pre_vote_);
  }
  return true;
}

void Candidate::RequestPages(Time now) {
  repeat_at_ = now + prepare_backoff_.Next();
  for (const auto& [voter, from] : next_page_) outbox_.Send(voter, PrepareFrom(from));
}

}  // namespace synod
