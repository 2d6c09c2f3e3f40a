// The roles of a replica, and its changes between follower, candidate and master.
#include "instance/instance.h"

#include <algorithm>
#include <utility>

#include "base/check.h"

namespace synod {

Instance::Instance(GroupId group, const ProtocolSettings& settings, Membership membership,
                   const PeerView& peers, const Recovered& recovered,
                   TermRecordMaker make_term_record, Output& output)
    : group_(group),
      settings_(settings),
      membership_(std::move(membership)),
      peers_(peers),
      make_term_record_(std::move(make_term_record)),
      outbox_(settings.self, output),
      acceptor_(recovered, outbox_),
      learner_(settings, membership_, peers, recovered.chosen, acceptor_, outbox_),
      highest_round_(recovered.promised.round) {}

std::optional<Ballot> Instance::master() const {
  if (master_ != acceptor_.promised() || !Bound()) return std::nullopt;
  return master_;
}

bool Instance::Receive(NodeId from, const Message& message, Time now) {
  if (!std::ranges::binary_search(membership_.voters, from)) return true;
  Dispatch(from, message, now);
  Settle(now);
  const auto* accept = std::get_if<Accept>(&message);
  return accept == nullptr || accept->ballot != acceptor_.promised() ||
         accept->instance <= acceptor_.accepted_through();
}

void Instance::OnRelease(const Ballot& ballot) {
  if (!Released(ballot)) released_[ballot.member] = ballot;
}

void Instance::OnSynced(std::uint64_t sync, Time now) {
  outbox_.OnSynced(sync);
  Settle(now);
}

void Instance::Tick(Time now, std::uint64_t random) {
  learner_.Tick(now);
  if (candidate_ && (!candidate_->Tick(now) || Bound())) {
    lost_last_attempt_ = !Bound();
    if (lost_last_attempt_ && candidate_->preparing()) NoteTimeout();
    Resign();
  }
  if (proposer_ && (!proposer_->Tick(now, Patience()) || !peers_.IsUp(settings_.self))) {
    lost_last_attempt_ = true;
    NoteTimeout();
    Resign();
  }
  if (!CouldStand()) {
    stand_at_ = kNever;
  } else if (stand_at_ == kNever) {
    // A node that has just failed lets all the others go first, and breaks ties at random.
    const std::size_t turn = Rank() + (lost_last_attempt_ ? membership_.voters.size() : 0);
    const Duration jitter(lost_last_attempt_ ? random % settings_.stagger.count() : 0);
    stand_at_ = now + settings_.stagger * turn + jitter;
  }
  Settle(now);
}

bool Instance::NeedsTicks() const {
  if (proposer_) return !proposer_->Settled();
  return candidate_ || learner_.fetching() || CouldStand();
}

void Instance::Stand(Time now) {
  SYNOD_CHECK(!candidate_ && !proposer_);
  stand_at_ = kNever;
  candidate_ =
      std::make_unique<Candidate>(settings_, membership_, outbox_, ++attempts_, Patience(), now);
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
  candidate_.reset();
}

// Delivers what this node has sent to itself, and takes whatever step has become possible.
void Instance::Settle(Time now) {
  for (;;) {
    if (const std::optional<Message> message = outbox_.TakeLocal()) {
      Dispatch(settings_.self, *message, now);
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
  if (!candidate_->HasWon(chosen)) return false;
  const Ballot ballot = candidate_->ballot();
  SYNOD_CHECK(ballot == acceptor_.promised());
  std::deque<Value> opening = candidate_->RecoveredValues(chosen);
  opening.push_back(make_term_record_(ballot));
  candidate_.reset();
  learner_.StopFetching();
  proposer_ = std::make_unique<Proposer>(settings_, membership_, peers_, learner_, outbox_, ballot,
                                         std::move(opening), now);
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
  if (candidate_ || Bound() || !peers_.IsUp(settings_.self)) return false;
  const auto up =
      std::ranges::count_if(membership_.voters, [&](NodeId voter) { return peers_.IsUp(voter); });
  return static_cast<std::size_t>(up) >= membership_.majority();
}

// How many voters stand before this one. The first place goes round the voters by group, and so
// does the order of the rest, so that a dead node's groups are shared out evenly too. The node
// that was master keeps no place while it is down.
std::size_t Instance::Rank() const {
  const std::vector<NodeId>& voters = membership_.voters;
  const std::size_t count = voters.size();
  const std::size_t first = group_.value() % count;
  std::size_t rank = 0;
  for (std::size_t place = 0; place < count; ++place) {
    const std::size_t step = place == 0 ? 0 : 1 + (group_.value() / count + place) % (count - 1);
    const NodeId voter = voters[(first + step) % count];
    if (voter == settings_.self) break;
    if (voter != acceptor_.promised().member || peers_.IsUp(voter)) ++rank;
  }
  return rank;
}

}  // namespace synod
