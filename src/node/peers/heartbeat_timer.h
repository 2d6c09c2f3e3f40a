#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/time.h"
#include "synod/types.h"

namespace synod {

// Numbers this node's heartbeats, from 1, and says when the next is due. Loop only.
class HeartbeatTimer {
 public:
  explicit HeartbeatTimer(Duration lease) : lease_(lease) {}

  std::uint64_t last() const { return last_; }  // Zero before the first.
  std::uint64_t next() const { return last_ + 1; }

  // Some peers should have this heartbeat before its regular time: `nodes`, or else all. In a large
  // cluster a group's reads and hand-overs must not cost a message to every node.
  void Want(std::uint64_t number, const std::vector<NodeId>* nodes = nullptr) {
    if (number <= last_) return;
    wanted_ = std::max(wanted_, number);
    all_want_ |= nodes == nullptr;
    if (all_want_) return;
    for (const NodeId node : *nodes) {
      const auto place = std::ranges::lower_bound(wanting_, node);
      if (place == wanting_.end() || *place != node) wanting_.insert(place, node);
    }
  }
  void WantNext(const std::vector<NodeId>* nodes = nullptr) { Want(next(), nodes); }
  bool wanted() const { return wanted_ > last_; }

  // Heartbeats are more frequent for a while after news of a peer.
  void SpeedUp(Time now) { fast_until_ = now + lease_ / 4; }

  // `shortest_lease` is that of this node or any peer, whose grants must be renewed in time.
  Time DueAt(Duration shortest_lease, Time now) const {
    const Time regular = RegularAt(shortest_lease, now);
    return wanted() ? std::min(regular, sent_at_ + shortest_lease / kFastPerLease) : regular;
  }
  bool IsDue(Duration shortest_lease, Time now) const {
    return last_ == 0 || now >= DueAt(shortest_lease, now);
  }

  // Whether `peer` gets the heartbeat that is about to be sent.
  bool IsFor(NodeId peer, Duration shortest_lease, Time now) const {
    return all_want_ || now >= RegularAt(shortest_lease, now) ||
           std::ranges::binary_search(wanting_, peer);
  }

  // It has been sent, as next().
  void OnSent(Time now, bool to_all) {
    sent_at_ = now;
    if (to_all) all_sent_at_ = now;
    all_want_ = false;
    wanting_.clear();
    ++last_;
  }

 private:
  Time RegularAt(Duration shortest_lease, Time now) const {
    return all_sent_at_ + shortest_lease / (now < fast_until_ ? kFastPerLease : kPerLease);
  }

  static constexpr int kPerLease = 10;
  static constexpr int kFastPerLease = 50;

  const Duration lease_;
  std::uint64_t last_ = 0;
  std::uint64_t wanted_ = 1;
  bool all_want_ = true;
  std::vector<NodeId> wanting_;  // Sorted.
  Time sent_at_{};
  Time all_sent_at_{};
  Time fast_until_{};
};

}  // namespace synod
