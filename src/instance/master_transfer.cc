#include "instance/master_transfer.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/check.h"

namespace synod {

// Nodes with slow disks come last. Otherwise higher priorities come first, and those with none are
// left out. Among equals the preferred voter is first, and the group's number picks a permutation:
// the first place goes round the voters, and so does each later one, so that a dead node's groups
// are shared out evenly too. The order of two voters never depends on a third's priority, on which
// nodes may disagree while it is down.
std::vector<NodeId> MasterTransfer::Order() const {
  std::vector<NodeId> order = membership_.voters;
  std::uint64_t digits = group_.value();
  for (auto place = order.begin(); place != order.end(); ++place) {
    const auto left = static_cast<std::uint64_t>(order.end() - place);
    const std::uint64_t turn = (digits + (place == order.begin() ? 0 : 1)) % left;
    std::rotate(place, place + static_cast<std::ptrdiff_t>(turn), order.end());
    digits /= left;
  }
  if (const auto first = std::ranges::find(order, membership_.preferred); first != order.end()) {
    std::rotate(order.begin(), first, first + 1);
  }
  const auto priority = [&](NodeId voter) { return peers_.Priority(voter); };
  std::erase_if(order, [&](NodeId voter) { return priority(voter) == 0; });
  std::ranges::stable_sort(order, std::greater(), [&](NodeId voter) {
    return std::pair(!peers_.IsSlow(voter), priority(voter));
  });
  return order;
}

std::size_t MasterTransfer::Rank(NodeId last_master) const {
  std::size_t rank = halted_ ? membership_.voters.size() : 0;
  for (const NodeId voter : Order()) {
    if (voter == settings_.self) break;
    if (voter != last_master || peers_.IsUp(voter)) ++rank;
  }
  return rank;
}

void MasterTransfer::BeginReign(bool placed) {
  placed_ = placed;
  if (!hand_over_.edited()) return;
  HandOver& state = hand_over_.Edit();
  state.request_ends = state.pause_again_at = {};
  state.plan.reset();
  state.pause_ends = kNever;
}

void MasterTransfer::Request(NodeId to, Time now) {
  placed_ |= to == settings_.self;
  HandOver& state = hand_over_.Edit();
  state.requested = to;
  state.request_ends = now + 2 * settings_.retry;
}

void MasterTransfer::Reconsider(const Proposer& proposer, Time now) {
  const std::optional<Plan> plan = Choose(proposer, now);
  if (!plan && !hand_over_.edited()) return;
  HandOver& state = hand_over_.Edit();
  if (!plan) state.pause_ends = kNever;
  if (plan && plan->successor.node != NodeId{} &&
      (!state.plan || state.plan->successor.node != plan->successor.node)) {
    state.stale_replies = proposer.follower(plan->successor.node).replies;
    state.probe_at = {};
  }
  state.plan = plan;
}

std::optional<MasterTransfer::Plan> MasterTransfer::Choose(const Proposer& proposer,
                                                           Time now) const {
  const HandOver& state = *hand_over_;
  const bool requested = now < state.request_ends;
  if (requested && peers_.IsUp(state.requested) && state.requested != settings_.self &&
      peers_.Priority(state.requested) > 0) {
    return Plan{{state.requested, /*placed=*/true}};
  }
  if (peers_.Priority(settings_.self) == 0) return Plan{{BestOther(proposer)}, /*forced=*/true};
  if (requested && state.requested == NodeId{}) {
    const NodeId other = BestOther(proposer);
    if (other != NodeId{}) return Plan{{other, /*placed=*/true}};
  }
  if (halted_) {
    // Rare: a master that cannot execute looks for a successor that can.
    const NodeId other = BestOther(proposer);
    if (other == NodeId{} || !IsReady(proposer.follower(other))) return std::nullopt;
    return Plan{{other}};
  }
  if (peers_.IsSlow(settings_.self)) {
    // Rare: a master whose disk stays slow looks for a successor.
    const NodeId other = BestOther(proposer);
    if (other != NodeId{} && !peers_.IsSlow(other)) return Plan{{other}};
  }
  if (placed_ || !settings_.balance_masters) return std::nullopt;
  // Every node has the same order and groups only move up it, so they cannot go round in circles.
  std::optional<Plan> unready;
  for (const NodeId voter : Order()) {
    if (voter == settings_.self) break;
    if (!peers_.IsSteady(voter)) continue;
    if (IsReady(proposer.follower(voter))) return Plan{{voter}};
    if (!unready) unready = Plan{{voter}};
  }
  return unready;
}

NodeId MasterTransfer::BestOther(const Proposer& proposer) const {
  std::vector<NodeId> others = Order();
  std::erase_if(others,
                [&](NodeId voter) { return voter == settings_.self || !peers_.IsUp(voter); });
  const auto ready =
      std::ranges::find_if(others, [&](NodeId voter) { return IsReady(proposer.follower(voter)); });
  if (ready != others.end()) return *ready;
  return others.empty() ? NodeId{} : others.front();
}

bool MasterTransfer::IsReady(const Proposer::Follower& follower) const {
  return follower.ready && follower.epoch >= peers_.EpochGivenBy(follower.id);
}

std::optional<Successor> MasterTransfer::Advance(Proposer& proposer, InstanceId chosen, Time now) {
  SYNOD_CHECK(active() || !paused());
  if (!active()) return std::nullopt;
  HandOver& state = hand_over_.Edit();
  const auto [successor, forced] = *state.plan;
  SYNOD_CHECK(successor.node != settings_.self);
  if (successor.node == NodeId{}) return successor;
  const Proposer::Follower& follower = proposer.follower(successor.node);
  const bool balancing = !forced && !successor.placed;
  if (!paused()) {
    if (!forced && (now < state.pause_again_at || (balancing && now < state.balance_at)))
      return std::nullopt;
    // What the successor said before this plan may be long out of date.
    if (!forced && (follower.replies == state.stale_replies || !IsReady(follower) ||
                    follower.accepted + settings_.window_instances < chosen)) {
      if (now >= state.probe_at) {
        state.probe_at = now + settings_.retry;
        proposer.Probe(successor.node, now);
      }
      return std::nullopt;
    }
    state.pause_ends = now + settings_.retry;
  }
  const bool drained = proposer.IsDrainedTo(successor.node);
  if (!drained && now < state.pause_ends) return std::nullopt;
  state.pause_ends = kNever;
  if (balancing) BackOff(now);
  if (drained || forced) return successor;
  // Rare: a hand-over is put off, since the successor has not caught up in time.
  state.stale_replies = follower.replies;
  state.pause_again_at = now + 4 * settings_.retry;  // Callers get most of the time meanwhile.
  return std::nullopt;
}

void MasterTransfer::BackOff(Time now) {
  HandOver& state = hand_over_.Edit();
  if (!state.balance_backoff)
    state.balance_backoff.emplace(settings_.patience, 8 * settings_.patience);
  Backoff& backoff = *state.balance_backoff;
  const bool was_quiet = now >= state.balance_at + 4 * backoff.last();
  if (was_quiet) backoff.Reset();
  state.balance_at = now + backoff.Next();
}

}  // namespace synod
