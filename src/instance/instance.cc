#include "instance/instance.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "instance/eligibility.h"

namespace synod {

Instance::Instance(GroupId group, const ProtocolSettings& settings, Membership membership,
                   const PeerView& peers, const Recovered& recovered, const RecordFormat& format,
                   Output& output)
    : settings_(settings),
      format_(format),
      membership_(std::move(membership)),
      peers_(peers, membership_),
      outbox_(settings.self, output),
      acceptor_(recovered, outbox_),
      learner_(settings, membership_, peers_, recovered.chosen, acceptor_, outbox_),
      transfer_(group, settings, membership_, peers_),
      election_(settings),
      highest_round_(recovered.promised.round) {}

std::optional<Ballot> Instance::master() const {
  if (masters_.last_master() != acceptor_.promised() || !Bound()) return std::nullopt;
  return masters_.last_master();
}

bool Instance::Receive(NodeId from, const Message& message, Time now) {
  Dispatch(from, message, now);
  Settle(now);
  AdvanceHandOver(now);
  const auto* accept = std::get_if<Accept>(&message);
  return accept == nullptr || !Heeds(from, message) || accept->ballot != acceptor_.promised() ||
         accept->instance <= acceptor_.accepted_through();
}

void Instance::OnRelease(const Ballot& ballot, const Successor& successor) {
  if (!masters_.OnRelease(ballot)) return;
  if (ballot == acceptor_.promised() && successor.node != NodeId{}) election_.Restart(successor);
}

void Instance::OnSynced(std::uint64_t sync, Time now) {
  outbox_.OnSynced(sync);
  Settle(now);
  AdvanceHandOver(now);
}

void Instance::Tick(Time now, std::uint64_t random, bool values_wait) {
  // A group that had stopped has stored the news of a change without the mark that follows from it.
  // The votes are still here, and nobody may be left to tell it again.
  learner_.LearnDecidedVotes();
  learner_.Tick(now);
  if (candidate_ && (!candidate_->Tick(now) || Bound())) {
    const bool timed_out = !Bound();
    election_.set_lost_last_attempt(timed_out);
    if (timed_out && candidate_->preparing()) election_.OnTimeout(chosen().instance);
    Resign();
  }
  if (proposer_ &&
      (!proposer_->Tick(now, Patience(), values_wait) || !peers_.IsUp(settings_.self))) {
    // Rare: a master without a majority, progress or a sound disk resigns.
    election_.set_lost_last_attempt(true);
    election_.OnTimeout(chosen().instance);
    Resign();
  }
  if (candidate_ && peers_.Priority(settings_.self) == 0) Resign();
  if (proposer_) transfer_.Reconsider(*proposer_, now);
  AdvanceHandOver(now);
  if (!CouldStand()) {
    election_.Cancel();
  } else if (!election_.scheduled()) {
    const std::size_t rank = transfer_.Rank(acceptor_.promised().member);
    election_.Schedule(rank, membership_.voters.size(), now, random);
  }
  Settle(now);
}

void Instance::RequestHandOver(NodeId to, Time now) {
  if (!proposer_ || (to != NodeId{} && !membership_.IsVoter(to))) return;
  transfer_.Request(to, now);
  transfer_.Reconsider(*proposer_, now);
  AdvanceHandOver(now);
}

void Instance::AdvanceHandOver(Time now) {
  if (!proposer_) return;
  const std::optional<Successor> successor = transfer_.Advance(*proposer_, chosen().instance, now);
  if (!successor) return;
  for (const auto& [member, directory] : membership_.seats) proposer_->AnnounceTo(member);
  const Ballot ballot = proposer_->ballot();
  Resign();
  outbox_.output().successor = *successor;
  OnRelease(ballot, *successor);
}

bool Instance::NeedsTicks() const {
  if (proposer_) return !proposer_->Settled() || transfer_.active();
  return candidate_ || learner_.fetching() || CouldStand();
}

void Instance::Stand(Time now) {
  SYNOD_CHECK(!candidate_ && !proposer_);
  const PreVote pre_vote = election_.BeginAttempt(acceptor_.promised());
  candidate_ =
      std::make_unique<Candidate>(settings_, membership_, outbox_, pre_vote, Patience(), now);
  Settle(now);
}

void Instance::Propose(Value value, Time now) {
  SYNOD_CHECK(CanPropose());
  proposer_->Propose(std::move(value), now);
  Settle(now);
}

void Instance::SkipTo(const Mark& mark) {
  if (mark.instance <= chosen().instance) return;
  if (proposer_) Resign();  // A master's marks vouch for its own values only.
  learner_.SkipTo(mark);
  LearnAnnounced();
}

void Instance::AnnounceTo(NodeId follower) {
  if (proposer_) proposer_->AnnounceTo(follower);
}

void Instance::Probe(NodeId follower, Time now) {
  SYNOD_CHECK(proposer_);
  proposer_->Probe(follower, now);
}

void Instance::Resign() {
  if (proposer_) outbox_.output().release = proposer_->ballot();
  if (candidate_ && candidate_->preparing()) outbox_.output().release = candidate_->ballot();
  proposer_.reset();
  change_.reset();
  candidate_.reset();
}

// Delivers what this node has sent to itself, and takes whatever step has become possible.
void Instance::Settle(Time now) {
  for (;;) {
    SYNOD_CHECK(proposer_ ? !candidate_ : !change_);
    if (change_ && chosen().instance >= change_->since) {
      Adopt(std::move(*change_));
    } else if (const std::optional<Message> message = outbox_.TakeLocal()) {
      Dispatch(settings_.self, *message, now);
    } else if (CanPropose() && proposer_->HasLeftoverVotes()) {
      // Rare: a no-op takes the place of a vote that a deposed master has left behind.
      proposer_->Propose(Value(), now);
    } else if (!AdvanceCandidacy(now)) {
      return;
    }
  }
}

bool Instance::AdvanceCandidacy(Time now) {
  if (!candidate_) return false;
  const InstanceId chosen = learner_.chosen().instance;
  if (!candidate_->preparing()) {
    if (!candidate_->WouldWin(chosen) || Bound()) return false;
    const Ballot ballot{membership_.version, ++highest_round_, settings_.self,
                        settings_.start_count};
    candidate_->StartPrepare(ballot, chosen, now);
    return true;
  }
  if (const InstanceId open = candidate_->FirstUndecidable(chosen); open != 0) undecidable_ = open;
  if (!candidate_->HasWon(chosen)) return false;
  const Ballot ballot = candidate_->ballot();
  SYNOD_CHECK(ballot == acceptor_.promised());
  std::deque<Value> opening = Opening(ballot);
  candidate_.reset();
  learner_.StopFetching();
  proposer_ = std::make_unique<Proposer>(settings_, membership_, peers_, learner_, outbox_, ballot,
                                         std::move(opening), now);
  transfer_.BeginReign(election_.placed());
  transfer_.Reconsider(*proposer_, now);
  return true;
}

// Whether this replica may promise nobody but the owner of its present promise.
bool Instance::Bound() const {
  const Ballot& promised = acceptor_.promised();
  if (promised.member == settings_.self) return proposer_ != nullptr;
  return promised != Ballot{} && peers_.Supports(promised) && !masters_.IsReleased(promised);
}

bool Instance::CouldStand() const {
  if (candidate_ || Bound() || !MayVote(settings_, membership_, chosen().instance) ||
      !peers_.IsUp(settings_.self) || peers_.Priority(settings_.self) == 0) {
    return false;
  }
  const auto up =
      std::ranges::count_if(membership_.voters, [&](NodeId voter) { return peers_.IsUp(voter); });
  return static_cast<std::size_t>(up) >= membership_.majority();
}

// Changes of members.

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

// What a new master proposes first: the recovered values, and then its term record unless a change
// is among them. Votes that follow a recovered change have lower ballots than it has, and so were
// never chosen.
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
  // Messages of an earlier version are dropped, both ways.
  seated() ? learner_.ForgetFetch() : learner_.StopFetching();
  const NodeId last_master = membership_.decided.member;
  const bool stays = membership_.IsVoter(last_master) && peers_.IsUp(last_master);
  election_.Restart(stays ? Successor{last_master, placed} : Successor{});
}

// Messages.

bool Instance::Heeds(NodeId from, const Message& message) const {
  return MayHandle(settings_, membership_, chosen().instance, from, message);
}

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
    // Rare: a prepare is refused, for its ballot or because a master still has a lease grant.
    outbox_.Send(from, Reject{prepare.ballot, promised});
    return;
  }
  // The old master may come back believing that this replica still follows it. The new epoch is
  // how it finds out, before it answers a read or claims a lease.
  if (rival && promised.membership_version == membership_.version &&
      promised.member != settings_.self && !masters_.IsReleased(promised)) {
    // Rare: the epoch is raised.
    outbox_.output().withdrawals.push_back(promised.member);
  }
  Follow(prepare.ballot);
  const Prepare last = std::exchange(last_answered_, prepare);
  const bool repeat = last.ballot == prepare.ballot && last.from == prepare.from;
  if (repeat && peers_.IsCongested(from)) return;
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
  LearnAnnounced();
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
  outbox_.Send(from, Message(answer));
}

void Instance::Handle(NodeId /*from*/, const Reject& reject, Time now) {
  highest_round_ = std::max(highest_round_, reject.promised.round);
  if (reject.promised <= reject.ballot) return;  // Bound to another, for now.
  if (proposer_ && proposer_->ballot() == reject.ballot) {
    // Rare: a master is refused. That follower may only have promised a candidate that lost, and a
    // higher ballot wins it back.
    Resign();
    election_.StandAtOnce(now);
  } else if (candidate_ && candidate_->ballot() == reject.ballot) {
    // Rare: a candidate loses to a higher ballot.
    election_.set_lost_last_attempt(true);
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
  LearnAnnounced();
}

// A ballot that acts as master has had a majority's promises, so it needs no more deference to an
// earlier master: some member of that majority has already waited out its lease grant.
bool Instance::FollowMaster(NodeId from, const Ballot& ballot, const Mark& mark) {
  NoteMark(from, mark);
  if (ballot < acceptor_.promised()) {
    // Rare: a deposed master is refused.
    outbox_.Send(from, Reject{ballot, acceptor_.promised()});
    return false;
  }
  Follow(ballot);
  if (masters_.OnMaster(ballot, mark.instance)) election_.set_lost_last_attempt(false);
  LearnAnnounced();
  NoteMark(from, mark);  // Above, this replica may have been master, or behind an earlier mark.
  return true;
}

void Instance::Follow(const Ballot& ballot) {
  if (ballot == acceptor_.promised()) return;
  highest_round_ = std::max(highest_round_, ballot.round);
  if (!candidate_ || candidate_->ballot() != ballot) Resign();
  election_.OnNewPromise();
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
