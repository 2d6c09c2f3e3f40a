#include "instance/proposer.h"

#include <algorithm>
#include <utility>

#include "base/check.h"

namespace synod {

Proposer::Proposer(const ProtocolSettings& settings, const Membership& membership,
                   const MemberView& peers, Learner& learner, Outbox& outbox, const Ballot& ballot,
                   std::deque<Value> opening, Time now)
    : settings_(settings),
      membership_(membership),
      peers_(peers),
      learner_(learner),
      outbox_(outbox),
      ballot_(ballot),
      term_instance_(chosen() + opening.size()),
      window_start_(chosen() + 1),
      progress_at_(now) {
  SYNOD_CHECK(ballot.member == settings.self && !opening.empty());
  for (Value& value : opening) opening_.Push(std::move(value));
  followers_.reserve(membership_.seats.size());
  for (const auto& [member, directory] : membership_.seats) {
    followers_.push_back({.id = member,
                          .directory = directory,
                          .votes = membership_.IsVoter(member),
                          .probe_at = now + settings_.retry});
  }
  ProposeOpening(now);
}

bool Proposer::MajorityHas(const auto& property) const {
  const auto count = std::ranges::count_if(
      followers_, [&](const Follower& follower) { return follower.votes && property(follower); });
  return static_cast<std::size_t>(count) >= membership_.majority();
}

void Proposer::Propose(Value value, Time now) {
  if (window_.empty()) progress_at_ = now;
  window_bytes_ += value.size();
  window_.Push(std::move(value));
  for (Follower& follower : followers_) {
    if (follower.accepted + 1 == proposed()) follower.probe_at = now + settings_.retry;
    if (follower.id == settings_.self || peers_.IsUp(follower.id)) SendAccept(follower, proposed());
  }
}

void Proposer::OnAccepted(NodeId from, const Accepted& accepted, Time now) {
  Follower* follower = Find(from);
  if (follower == nullptr || accepted.ballot != ballot_ || accepted.through > proposed()) return;
  if (accepted.through > follower->accepted) follower->probe_at = now + settings_.retry;
  follower->accepted = std::max(follower->accepted, accepted.through);
  // No earlier master had more than a window in flight.
  leftovers_through_ = std::clamp(accepted.last_vote, leftovers_through_,
                                  term_instance_ + settings_.window_instances);
  // A restart raises the epoch, and may have cost the follower its unsynced mark.
  if (accepted.epoch > follower->epoch) follower->chosen = 0;
  if (accepted.epoch >= follower->epoch) {
    follower->epoch = accepted.epoch;
    follower->ready = accepted.ready;
    ++follower->replies;
    follower->replied_at = now;
    if (accepted.execution) {
      follower->execution = accepted.execution;
      follower->execution_at = now;
    }
    follower->chosen = std::max(follower->chosen, accepted.chosen);
  }
  // A follower that misses what has already left the window fetches that first.
  if (accepted.missing && follower->accepted + 1 >= window_start_ && !peers_.IsCongested(from)) {
    for (InstanceId next = follower->accepted + 1; next <= proposed(); ++next) {
      // Rare: a follower is sent again what it has missed.
      SendAccept(*follower, next);
    }
  }
  AdvanceChosen(now);
}

void Proposer::AnnounceTo(NodeId follower) {
  Follower* found = Find(follower);
  if (found == nullptr || follower == settings_.self || found->told >= chosen()) return;
  found->told = chosen();
  outbox_.Send(follower, Announcement(/*probe=*/false));
}

void Proposer::Probe(NodeId follower, Time now) {
  Follower* found = Find(follower);
  SYNOD_CHECK(found != nullptr);
  found->told = chosen();
  found->probe_at = now + settings_.retry;
  outbox_.Send(follower, Announcement(/*probe=*/true));
}

const Proposer::Follower& Proposer::follower(NodeId member) const {
  const auto found = std::ranges::find(followers_, member, &Follower::id);
  SYNOD_CHECK(found != followers_.end());
  return *found;
}

bool Proposer::IsLevel(NodeId id, Time now) const {
  const Follower& found = follower(id);
  return id == settings_.self ||
         (peers_.IsUp(id) && found.epoch >= peers_.EpochGivenBy(id) &&
          now < found.replied_at + 2 * settings_.retry && found.accepted >= term_instance_ &&
          found.accepted + settings_.window_instances >= chosen());
}

bool Proposer::IsDrainedTo(NodeId follower) const {
  return window_.empty() && opening_.empty() && this->follower(follower).accepted >= proposed();
}

bool Proposer::Settled() const {
  return window_.empty() && minority_since_ == kNever && HasMajority() &&
         std::ranges::none_of(followers_, [&](const Follower& follower) { return Lags(follower); });
}

bool Proposer::Tick(Time now, Duration patience, bool values_wait) {
  for (Follower& follower : followers_) {
    if (!Lags(follower)) continue;
    const bool mark_is_due = follower.told < chosen() && window_.empty() && !values_wait &&
                             now >= progress_at_ + settings_.mark_delay;
    if (mark_is_due || now >= follower.probe_at) Probe(follower.id, now);
  }
  minority_since_ = HasMajority() ? kNever : std::min(minority_since_, now);
  if (now >= After(minority_since_, settings_.patience)) return false;
  if (window_.empty()) return true;
  if (WaitsForTheNetwork()) progress_at_ = now;
  return now < progress_at_ + patience + settings_.Slack(window_.front().size());
}

// Another master would have to send the same bytes, so giving up would only add to them.
bool Proposer::WaitsForTheNetwork() const {
  return MajorityHas([&](const Follower& follower) {
    return follower.accepted >= window_start_ ||
           (peers_.IsUp(follower.id) && peers_.IsCongested(follower.id));
  });
}

bool Proposer::WindowHasRoom() const {
  return window_.size() < settings_.window_instances && window_bytes_ < settings_.window_bytes;
}

// A follower that claims to be ahead is told the mark too, so that it can find out if it diverged.
bool Proposer::Lags(const Follower& follower) const {
  return follower.id != settings_.self && peers_.IsUp(follower.id) &&
         (follower.epoch < peers_.EpochGivenBy(follower.id) || follower.accepted < proposed() ||
          follower.chosen < chosen() || (follower.chosen > chosen() && follower.told < chosen()));
}

bool Proposer::HasMajority() const {
  return MajorityHas([&](const Follower& follower) {
    return peers_.IsUp(follower.id) && follower.epoch >= peers_.EpochGivenBy(follower.id);
  });
}

Proposer::Follower* Proposer::Find(NodeId id) {
  const auto found = std::ranges::find(followers_, id, &Follower::id);
  return found == followers_.end() ? nullptr : &*found;
}

void Proposer::SendAccept(Follower& follower, InstanceId instance) {
  SYNOD_CHECK(instance - window_start_ < window_.size());
  follower.told = chosen();
  outbox_.Send(follower.id,
               Accept{ballot_, instance, window_[instance - window_start_], learner_.chosen()});
}

void Proposer::ProposeOpening(Time now) {
  while (!opening_.empty() && WindowHasRoom()) Propose(opening_.Pop(), now);
}

void Proposer::AdvanceChosen(Time now) {
  const auto has_first = [&](const Follower& follower) {
    return follower.accepted >= window_start_;
  };
  for (; !window_.empty() && MajorityHas(has_first); ++window_start_) {
    window_bytes_ -= window_.Pop().size();
    progress_at_ = now;
  }
  SYNOD_CHECK(!window_.empty() || window_bytes_ == 0);
  learner_.LearnOwnVotes(window_start_ - 1);
  ProposeOpening(now);
}

}  // namespace synod
