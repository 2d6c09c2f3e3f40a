// The roles of a replica, and its changes between follower, candidate and master.
#include "instance/instance.h"

#include <algorithm>
#include <utility>

#include "base/check.h"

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
      highest_round_(recovered.promised.round) {}

std::optional<Ballot> Instance::master() const {
  if (master_ != acceptor_.promised() || !Bound()) return std::nullopt;
  return master_;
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
  if (Released(ballot)) return;
  released_[ballot.member] = ballot;
  if (ballot != acceptor_.promised() || successor.node == NodeId{}) return;
  successor_ = successor;
  lost_last_attempt_ = false;
  stand_at_ = kNever;
}

void Instance::OnSynced(std::uint64_t sync, Time now) {
  outbox_.OnSynced(sync);
  Settle(now);
  AdvanceHandOver(now);
}

void Instance::Tick(Time now, std::uint64_t random) {
  // A group that had stopped has stored the news of a change without the mark that follows from it.
  // The votes are still here, and nobody may be left to tell it again.
  learner_.LearnDecidedVotes();
  learner_.Tick(now);
  if (candidate_ && (!candidate_->Tick(now) || Bound())) {
    lost_last_attempt_ = !Bound();
    if (lost_last_attempt_ && candidate_->preparing()) NoteTimeout();
    Resign();
  }
  if (proposer_ && (!proposer_->Tick(now, Patience()) || !peers_.IsUp(settings_.self))) {
    // Rare: a master without a majority, progress or a sound disk resigns.
    lost_last_attempt_ = true;
    NoteTimeout();
    Resign();
  }
  if (candidate_ && peers_.Priority(settings_.self) == 0) Resign();
  if (proposer_) transfer_.Reconsider(*proposer_, now);
  AdvanceHandOver(now);
  if (!CouldStand()) {
    stand_at_ = kNever;
  } else if (stand_at_ == kNever) {
    stand_at_ = TurnToStand(now, random);
  }
  Settle(now);
}

Time Instance::TurnToStand(Time now, std::uint64_t random) const {
  constexpr std::size_t kSuccessorsHeadStart = 5;
  const std::size_t rank = transfer_.Rank(acceptor_.promised().member);
  if (lost_last_attempt_) {  // It lets all the others go first, and breaks ties at random.
    return now + settings_.stagger * (rank + membership_.voters.size()) +
           Duration(random % settings_.stagger.count());
  }
  if (successor_.node == settings_.self) return now;
  return now +
         settings_.stagger * (rank + (successor_.node != NodeId{} ? kSuccessorsHeadStart : 0));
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
  stand_at_ = kNever;
  const bool is_successor = successor_.node == settings_.self;
  placed_ = is_successor && successor_.placed;
  const PreVote pre_vote{++attempts_, is_successor ? acceptor_.promised() : Ballot{}};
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
  if (master_ == acceptor_.promised()) learner_.LearnOwnVotes(announced_);
}

void Instance::AnnounceTo(NodeId follower) {
  if (proposer_) proposer_->AnnounceTo(follower);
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
  transfer_.BeginReign(placed_);
  transfer_.Reconsider(*proposer_, now);
  return true;
}

// If values take longer to cross the network than a master waits, each attempt fails like the last.
// So attempts wait longer and longer, until something is chosen.
void Instance::NoteTimeout() {
  if (std::exchange(timed_out_at_, chosen().instance) != chosen().instance) timeouts_ = 0;
  timeouts_ = std::min(timeouts_ + 1, 6);
}

Duration Instance::Patience() const {
  return settings_.patience * (timed_out_at_ == chosen().instance ? 1 << timeouts_ : 1);
}

bool Instance::Released(const Ballot& ballot) const {
  const auto last = released_.find(ballot.member);
  if (last == released_.end()) return false;
  if (last->second.membership_version != ballot.membership_version) {
    return last->second.membership_version > ballot.membership_version;
  }
  return last->second.SameOwner(ballot) ? last->second >= ballot
                                        : last->second.start_count > ballot.start_count;
}

// Whether this replica may promise nobody but the owner of its present promise.
bool Instance::Bound() const {
  const Ballot& promised = acceptor_.promised();
  if (promised.member == settings_.self) return proposer_ != nullptr;
  return promised != Ballot{} && peers_.Supports(promised) && !Released(promised);
}

bool Instance::CouldStand() const {
  if (candidate_ || Bound() || !MayVote() || !peers_.IsUp(settings_.self) ||
      peers_.Priority(settings_.self) == 0) {
    return false;
  }
  const auto up =
      std::ranges::count_if(membership_.voters, [&](NodeId voter) { return peers_.IsUp(voter); });
  return static_cast<std::size_t>(up) >= membership_.majority();
}

}  // namespace synod
