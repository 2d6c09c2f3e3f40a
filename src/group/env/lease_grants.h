#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "base/mutex.h"
#include "base/time.h"
#include "instance/types.h"

namespace synod {

// The epoch in which a voter last followed this node's ballot in some group.
struct Following {
  NodeId voter;
  DirectoryId directory;
  Epoch epoch;

  friend bool operator==(const Following&, const Following&) = default;
};

// The support that other nodes give this one, shared by all its groups. Thread-safe.
//
// A voter raises its epoch before it promises a rival. So one that answers a heartbeat in the
// epoch in which it followed a ballot still followed it then, and will until its grant ends.
class LeaseGrants {
 public:
  struct Grant {
    DirectoryId directory{};
    Epoch epoch{};
    std::uint64_t heartbeat = 0;  // The latest that it answered in this epoch.
    Time until{};                 // On this node's clock, less the allowance for drift.
  };

  explicit LeaseGrants(NodeId self) : self_(self) {}

  void Set(NodeId voter, const Grant& grant) {
    const MutexLock lock(mutex_);
    grants_[voter] = grant;
  }

  void Forget(NodeId node) {
    const MutexLock lock(mutex_);
    grants_.erase(node);
  }

  // Whether no other node can be master at `now`.
  bool HoldsLease(const std::vector<Following>& voters, Time now) const {
    return HasMajority(voters, [&](const Grant& grant) { return now < grant.until; });
  }

  // Whether no other node had become master when `heartbeat` was sent.
  bool Confirms(const std::vector<Following>& voters, std::uint64_t heartbeat) const {
    return HasMajority(voters, [&](const Grant& grant) { return grant.heartbeat >= heartbeat; });
  }

 private:
  bool HasMajority(const std::vector<Following>& voters, const auto& holds) const {
    const MutexLock lock(mutex_);
    std::size_t count = 0;
    for (const auto& [voter, directory, epoch] : voters) {
      const auto grant = grants_.find(voter);
      count += voter == self_ || (grant != grants_.end() && directory == grant->second.directory &&
                                  epoch >= grant->second.epoch && holds(grant->second));
    }
    return count > voters.size() / 2;
  }

  const NodeId self_;
  mutable Mutex mutex_;
  std::map<NodeId, Grant> grants_ SYNOD_GUARDED_BY(mutex_);
};

}  // namespace synod
