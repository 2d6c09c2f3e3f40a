#include "node/peers/failure_detector.h"

#include <algorithm>
#include <utility>

#include "base/check.h"

namespace synod {
namespace {

constexpr int kShortestProbationLeases = 3;
constexpr int kLongestProbationLeases = 24;

}  // namespace

void FailureDetector::Meet(NodeId node) {
  Backoff probation(lease_ * kShortestProbationLeases, lease_ * kLongestProbationLeases);
  probation.Next();  // So that last(), the present probation, is the shortest.
  const bool is_new = peers_.try_emplace(node, Peer{.probation = probation}).second;
  SYNOD_CHECK(is_new);
}

void FailureDetector::Forget(NodeId node) {
  SYNOD_CHECK(!IsUp(node));  // So forgetting it changes no group's view.
  peers_.erase(node);
}

void FailureDetector::OnGrant(NodeId node, Time until) {
  Peer& peer = peers_.at(node);
  peer.up_until = std::max(peer.up_until, until);
}

void FailureDetector::OnGoodbye(NodeId node) {
  Peer& peer = peers_.at(node);
  peer.heard_until = peer.up_until = Time{};
}

bool FailureDetector::IsSilent(NodeId node, Time now) const {
  const Peer& peer = peers_.at(node);
  return now >= std::max(peer.heard_until, peer.up_until);
}

FailureDetector::Changes FailureDetector::Refresh(Time now) {
  Changes changes;
  for (auto& [node, peer] : peers_) {
    const State last = std::exchange(peer.state, NextState(peer, now));
    if (peer.state == last) continue;
    changes.any = true;
    if (peer.state == State::kDown || last == State::kDown) changes.up_or_down.push_back(node);
  }
  return changes;
}

FailureDetector::State FailureDetector::NextState(Peer& peer, Time now) {
  const bool up = now < peer.up_until;
  if (peer.state == State::kDown) {
    if (!up) return State::kDown;
    peer.steady_at = now + peer.probation.last();
    return State::kOnProbation;
  }
  SYNOD_CHECK(peer.steady_at != kNever);
  if (up) return now >= peer.steady_at ? State::kSteady : State::kOnProbation;
  // It has gone down. Its next probation doubles, or is the shortest if it was steady for long.
  const bool had_settled = now >= peer.steady_at + 2 * peer.probation.last();
  if (had_settled) peer.probation.Reset();
  peer.probation.Next();
  return State::kDown;
}

bool FailureDetector::AnyIsUp() const {
  return std::ranges::any_of(peers_,
                             [](const auto& entry) { return entry.second.state != State::kDown; });
}

}  // namespace synod
