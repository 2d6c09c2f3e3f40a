#pragma once

#include <algorithm>
#include <iterator>
#include <mutex>
#include <set>
#include <utility>

#include "base/check.h"
#include "synod/node_status.h"

namespace synod {

// Keeps what Transport::Security reports. Thread-safe.
class SecurityTracker {
 public:
  // All but its plaintext peers, which the next two calls keep.
  void SetPolicy(NetworkSecurity policy) {
    const std::lock_guard lock(mutex_);
    policy_ = std::move(policy);
  }

  // Once for each connection.
  void AddPlaintext(NodeId peer) {
    const std::lock_guard lock(mutex_);
    plaintext_.insert(peer);
  }
  void RemovePlaintext(NodeId peer) {
    const std::lock_guard lock(mutex_);
    SYNOD_CHECK(!plaintext_.extract(peer).empty());
  }

  NetworkSecurity Get() const {
    const std::lock_guard lock(mutex_);
    NetworkSecurity security = policy_;
    std::ranges::unique_copy(plaintext_, std::back_inserter(security.plaintext_peers));
    return security;
  }

 private:
  mutable std::mutex mutex_;
  NetworkSecurity policy_{.accepts_plaintext = true};
  std::multiset<NodeId> plaintext_;
};

}  // namespace synod
