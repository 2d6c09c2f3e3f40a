#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

#include "base/check.h"
#include "node/wire/envelope.h"

namespace synod {

// The last ballot that this start has given up in each group, and how many of these releases each
// peer has acknowledged. Acknowledged releases are kept, because a peer that restarts remembers its
// promises and forgets that it was released from them. Loop only.
class ReleaseLog {
 public:
  void Add(const Release& release) {
    std::uint64_t& number = numbers_[release.group];
    releases_.erase(number);
    number = ++last_;
    releases_[number] = release;
    SYNOD_CHECK(releases_.size() == numbers_.size());
  }

  void ForgetGroup(GroupId group) {
    if (const auto number = numbers_.extract(group)) releases_.erase(number.mapped());
  }

  // `peer` will be told every release again.
  void ForgetPeer(NodeId peer) { acknowledged_.erase(peer); }

  // Adds the releases that `peer` has not acknowledged, or as many as fit.
  void Describe(NodeId peer, Heartbeat& heartbeat) const {
    const auto found = acknowledged_.find(peer);
    const std::uint64_t acknowledged = found != acknowledged_.end() ? found->second : 0;
    heartbeat.released = {acknowledged, acknowledged};
    for (auto next = releases_.upper_bound(acknowledged);
         next != releases_.end() && heartbeat.releases.size() < kMaxReleases; ++next) {
      heartbeat.releases.push_back(next->second);
      heartbeat.released.through = next->first;
    }
  }

  // A range that would leave a gap is ignored. True if `peer` has come further, and lacks some
  // that may not have fitted.
  bool OnAcknowledged(NodeId peer, const ReleaseRange& range) {
    std::uint64_t& acknowledged = acknowledged_[peer];
    if (range.after > acknowledged || range.through <= acknowledged) return false;
    acknowledged = range.through;
    return acknowledged < last_ && range.through - range.after >= kMaxReleases;
  }

 private:
  static constexpr std::size_t kMaxReleases = 4096;  // In one heartbeat.

  std::map<std::uint64_t, Release> releases_;  // By number.
  std::map<GroupId, std::uint64_t> numbers_;   // Of each group's release.
  std::uint64_t last_ = 0;
  std::map<NodeId, std::uint64_t> acknowledged_;
};

}  // namespace synod
