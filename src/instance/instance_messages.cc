// What a replica does with each message.
#include <algorithm>
#include <utility>

#include "instance/instance.h"

namespace synod {

void Instance::Dispatch(NodeId from, const Message& message, Time now) {
  if (!Heeds(from, message)) return;
  std::visit([&](const auto& content) { Handle(from, content, now); }, message);
}

void Instance::Handle(NodeId from, const PreVote& pre_vote, Time /*now*/) {
  if (pre_vote.released != Ballot{}) OnRelease(pre_vote.released, {from});
  const bool willing = !Bound() || acceptor_.promised().member == from;
  outbox_.Send(from, PreVoteReply{pre_vote.attempt, willing, acceptor_.promised(), chosen()});
}

void Instance::Handle(NodeId from, const PreVoteReply& reply, Time /*now*/) {
  highest_round_ = std::max(highest_round_, reply.promised.round);
  NoteMark(from, reply.chosen);
  if (candidate_) candidate_->OnPreVoteReply(from, reply);
}

void Instance::Handle(NodeId from, const Prepare& prepare, Time /*now*/) {
  if (!prepare.knows_lost_votes && lost_vote() != 0) return;
  const Ballot promised = acceptor_.promised();
  const bool rival = !prepare.ballot.SameOwner(promised);
  if (prepare.ballot < promised || (rival && Bound())) {
    // Rare: a prepare is refused, for its ballot or because a master is still supported.
    outbox_.Send(from, Reject{prepare.ballot, promised});
    return;
  }
  // The old master may come back believing that this replica still follows it. The new epoch is
  // how it finds out, before it answers a read or claims a lease.
  if (rival && promised.membership_version == membership_.version &&
      promised.member != settings_.self && !Released(promised)) {
    // Rare: the epoch is raised.
    outbox_.output().withdrawals.push_back(promised.member);
  }
  Follow(prepare.ballot);
  const Prepare last = std::exchange(last_answered_, prepare);
  if (last.ballot == prepare.ballot && last.from == prepare.from && peers_.IsCongested(from))
    return;
  Promise promise{prepare.ballot, prepare.from, chosen(), {}, false};
  acceptor_.ListVotes(settings_.page_bytes, promise);
  outbox_.Send(from, std::move(promise));
}

void Instance::Handle(NodeId from, const Promise& promise, Time now) {
  NoteMark(from, promise.chosen);
  if (candidate_) candidate_->OnPromise(from, promise, now);
}

void Instance::Handle(NodeId from, const Accept& accept, Time /*now*/) {
  if (!FollowMaster(from, accept.ballot, accept.chosen)) return;
  if (!acceptor_.AcceptValue(accept.instance, accept.value)) return;
  learner_.LearnOwnVotes(announced_);
  outbox_.Send(from, Acceptance(from));
}

void Instance::Handle(NodeId from, const Accepted& accepted, Time now) {
  if (proposer_) proposer_->OnAccepted(from, accepted, now);
}

void Instance::Handle(NodeId from, const Announce& announce, Time /*now*/) {
  if (!FollowMaster(from, announce.ballot, announce.chosen) || !announce.probe) return;
  acceptor_.CountChosenAsAccepted(announce.proposed);
  Accepted answer = Acceptance(from);
  answer.missing = acceptor_.accepted_through() < announce.proposed;
  answer.execution = execution_;
  outbox_.Send(from, answer);
}

void Instance::Handle(NodeId /*from*/, const Reject& reject, Time now) {
  highest_round_ = std::max(highest_round_, reject.promised.round);
  if (reject.promised <= reject.ballot) return;  // Bound to another, for now.
  if (proposer_ && proposer_->ballot() == reject.ballot) {
    // Rare: a master is refused. That follower may only have promised a candidate that lost, and a
    // higher ballot wins it back.
    Resign();
    stand_at_ = now;
  } else if (candidate_ && candidate_->ballot() == reject.ballot) {
    // Rare: a candidate loses to a higher ballot.
    lost_last_attempt_ = true;
    Resign();
  }
}

void Instance::Handle(NodeId from, const Fetch& fetch, Time /*now*/) {
  if (fetch.from == 0 || fetch.from > chosen().instance) {
    Fetched reply{fetch.from, {}, chosen()};
    const Vote* vote = fetch.takes_vote ? acceptor_.VoteAt(fetch.from) : nullptr;
    reply.is_vote = vote != nullptr && !vote->lost;
    if (reply.is_vote) reply.values.push_back(vote->value);
    outbox_.Send(from, std::move(reply));
    return;
  }
  const bool repeat = std::exchange(last_fetched_[from], fetch.from) == fetch.from;
  if (repeat && peers_.IsCongested(from)) return;
  outbox_.output().page_requests.push_back({from, fetch.from});
}

// A master's marks vouch for the values that it proposed itself, so it takes none from others.
void Instance::Handle(NodeId from, const Fetched& page, Time /*now*/) {
  if (proposer_ || page.is_vote) return;
  learner_.OnFetched(from, page);
  if (master_ == acceptor_.promised()) learner_.LearnOwnVotes(announced_);
}

// A ballot that acts as master has had a majority's promises, so it needs no more deference to an
// earlier master: some member of that majority has already waited out its support.
bool Instance::FollowMaster(NodeId from, const Ballot& ballot, const Mark& mark) {
  NoteMark(from, mark);
  if (ballot < acceptor_.promised()) {
    // Rare: a deposed master is refused.
    outbox_.Send(from, Reject{ballot, acceptor_.promised()});
    return false;
  }
  Follow(ballot);
  if (master_ != ballot) {
    master_ = ballot;
    announced_ = 0;
    lost_last_attempt_ = false;
  }
  announced_ = std::max(announced_, mark.instance);
  learner_.LearnOwnVotes(announced_);
  NoteMark(from, mark);  // Above, this replica may have been master, or behind an earlier mark.
  return true;
}

void Instance::Follow(const Ballot& ballot) {
  if (ballot == acceptor_.promised()) return;
  highest_round_ = std::max(highest_round_, ballot.round);
  if (!candidate_ || candidate_->ballot() != ballot) Resign();
  stand_at_ = kNever;
  successor_ = {};
  acceptor_.RaisePromise(ballot);
}

void Instance::NoteMark(NodeId from, const Mark& mark) {
  if (!proposer_) learner_.NoteMark(from, mark);
}

Accepted Instance::Acceptance(NodeId master) const {
  const InstanceId last_vote = acceptor_.last_vote();
  return {.ballot = acceptor_.promised(),
          .through = acceptor_.accepted_through(),
          .chosen = chosen().instance,
          .epoch = peers_.EpochGivenTo(master),
          .ready = ready_,
          .last_vote = last_vote >= acceptor_.next_acceptable() ? last_vote : 0};
}

}  // namespace synod
