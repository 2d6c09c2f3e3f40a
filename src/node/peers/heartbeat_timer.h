#pragma once

#include <algorithm>
#include <cstdint>

#include "base/time.h"

namespace synod {

// Numbers this node's heartbeats, from 1, and says when the next is due. Loop only.
class HeartbeatTimer {
 public:
  explicit HeartbeatTimer(Duration lease) : lease_(lease) {}

  std::uint64_t last() const { return last_; }  // Zero before the first.
  std::uint64_t next() const { return last_ + 1; }

  // Somebody waits for this heartbeat, so it should not wait for its regular time.
  void Want(std::uint64_t number) { wanted_ = std::max(wanted_, number); }
  void WantNext() { Want(next()); }
  bool wanted() const { return wanted_ > last_; }

  // Heartbeats are more frequent for a while after news of a peer.
  void SpeedUp(Time now) { fast_until_ = now + lease_ / 4; }

  // `shortest_lease` is that of this node or any peer, whose grants must be renewed in time.
  Time DueAt(Duration shortest_lease, Time now) const {
    return sent_at_ + shortest_lease / (now < fast_until_ || wanted() ? kFastPerLease : kPerLease);
  }
  bool IsDue(Duration shortest_lease, Time now) const {
    return last_ == 0 || now >= DueAt(shortest_lease, now);
  }

  // Returns the number of the heartbeat that is being sent.
  std::uint64_t OnSend(Time now) {
    sent_at_ = now;
    return ++last_;
  }

 private:
  static constexpr int kPerLease = 10;
  static constexpr int kFastPerLease = 50;

  const Duration lease_;
  std::uint64_t last_ = 0;
  std::uint64_t wanted_ = 1;
  Time sent_at_{};
  Time fast_until_{};
};

}  // namespace synod
