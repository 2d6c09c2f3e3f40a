#include "group/env/peer_clocks.h"

#include <algorithm>
#include <string>

#include "base/text.h"

namespace synod {
namespace {

// From 1970 to 2116, so that no sum or difference of two readings overflows.
Duration ClampedSinceEpoch(WallTime time) {
  return std::clamp<Duration>(time.time_since_epoch(), {}, Duration(std::int64_t{1} << 62));
}

std::string DescribeOffset(Duration offset) {
  const std::int64_t seconds = std::chrono::round<std::chrono::seconds>(abs(offset)).count();
  constexpr std::int64_t kDay = std::int64_t{24} * 3600;
  return Text(seconds < 2 * kDay ? Text(seconds, " s") : Text(seconds / kDay, " days"),
              offset > Duration::zero() ? " ahead of" : " behind");
}

}  // namespace

bool PeerClocks::Estimate::Covers(Duration point) const {
  return abs(offset - point) <= error + kMaxClockSkew / 2;
}

void PeerClocks::Set(NodeId node, std::optional<WallTime> reading, Time asked, Time now) {
  if (asked > now || asked < now - lifetime_) return;
  Reading next{asked, std::nullopt, (now - asked) / 2};
  if (reading) next.base = ClampedSinceEpoch(*reading) - (asked + next.error).time_since_epoch();
  const MutexLock lock(mutex_);
  const auto [last, is_new] = readings_.try_emplace(node, next);
  if (!is_new && last->second.asked < asked) last->second = next;
}

void PeerClocks::Forget(NodeId node) {
  const MutexLock lock(mutex_);
  readings_.erase(node);
}

PeerClocks::Poll PeerClocks::Take(std::span<const NodeId> nodes) const {
  const Time now = clock_.Now();
  Poll poll{clock_.WallTime(), {}, nodes.size()};
  poll.estimates.reserve(nodes.size());
  if (std::ranges::count(nodes, self_) != 0) poll.estimates.emplace_back();
  const MutexLock lock(mutex_);
  for (const NodeId node : nodes) {
    const auto found = readings_.find(node);
    if (found == readings_.end()) continue;
    const auto& [asked, base, error] = found->second;
    if (!base) {
      --poll.electors;
    } else if (now < asked + lifetime_) {
      poll.estimates.push_back(
          {*base + now.time_since_epoch() - ClampedSinceEpoch(poll.own), error});
    }
  }
  return poll;
}

// Each clock stands for a range of times. Where ranges overlap, they do so at the start of one.
std::optional<Duration> PeerClocks::Decide(const Poll& poll) {
  const auto has_majority = [&](Duration point) {
    const auto covers = [&](const Estimate& estimate) { return estimate.Covers(point); };
    return static_cast<std::size_t>(std::ranges::count_if(poll.estimates, covers)) >
           poll.electors / 2;
  };
  if (has_majority({})) return Duration::zero();
  for (const Estimate& candidate : poll.estimates) {
    const Duration point = candidate.offset - candidate.error - kMaxClockSkew / 2;
    if (!has_majority(point)) continue;
    if (Estimate().Covers(point)) return Duration::zero();
    std::vector<Duration> offsets;
    for (const Estimate& estimate : poll.estimates) {
      if (estimate.Covers(point)) offsets.push_back(estimate.offset);
    }
    std::ranges::sort(offsets);
    return offsets[(offsets.size() - 1) / 2];
  }
  return std::nullopt;
}

std::optional<WallTime> PeerClocks::Agreed(std::span<const NodeId> voters) const {
  const Poll poll = Take(voters);
  // If every voter abstains, this node is an observer with only its own clock to go by.
  if (poll.electors == 0 && !voters.empty()) return poll.own;
  const std::optional<Duration> offset = Decide(poll);
  if (!offset) return std::nullopt;
  return WallTime(ClampedSinceEpoch(poll.own) + *offset);
}

WallTime PeerClocks::Earliest(std::span<const NodeId> voters) const {
  const Poll poll = Take(voters);
  Duration least{};
  for (const Estimate& estimate : poll.estimates) least = std::min(least, estimate.offset);
  return WallTime(ClampedSinceEpoch(poll.own) + least);
}

std::optional<Duration> PeerClocks::OffsetOf(NodeId node) const {
  const Poll poll = Take({&node, 1});
  return poll.estimates.empty() ? std::nullopt : std::optional(poll.estimates.front().offset);
}

Status PeerClocks::Check() const {
  std::vector<NodeId> nodes{self_};
  {
    const MutexLock lock(mutex_);
    for (const auto& [node, reading] : readings_) nodes.push_back(node);
  }
  Poll poll = Take(nodes);
  poll.electors = poll.estimates.size();
  const std::optional<Duration> majority = Decide(poll);
  if (majority == Duration::zero()) return Status::Ok();
  if (majority) {
    return Error(StatusCode::kNotReady, "this node's wall clock is ", DescribeOffset(-*majority),
                 " the majority's, which its groups follow");
  }
  const Duration furthest = std::ranges::max(poll.estimates, {}, [](const Estimate& in) {
                              return abs(in.offset);
                            }).offset;
  return Error(StatusCode::kNotReady, "no majority of the wall clocks agrees: this node's is ",
               DescribeOffset(-furthest),
               " another's. Its groups' time goes on from their last stamps");
}

}  // namespace synod
