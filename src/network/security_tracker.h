#pragma once

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "base/check.h"
#include "base/mutex.h"
#include "synod/node_status.h"

namespace synod {

// Keeps what Transport::Security reports. Thread-safe.
class SecurityTracker {
 public:
  // `policy` lists no plaintext peers: AddPlaintext and RemovePlaintext keep that list.
  void SetPolicy(NetworkSecurity policy) {
    const MutexLock lock(mutex_);
    policy_ = std::move(policy);
  }

  // Once for each connection.
  void AddPlaintext(NodeId peer) {
    const MutexLock lock(mutex_);
    plaintext_.insert(peer);
  }
  void RemovePlaintext(NodeId peer) {
    const MutexLock lock(mutex_);
    const bool was_added = !plaintext_.extract(peer).empty();
    SYNOD_CHECK(was_added);
  }

  NetworkSecurity Get() const {
    const MutexLock lock(mutex_);
    NetworkSecurity security = policy_;
    std::ranges::unique_copy(plaintext_, std::back_inserter(security.plaintext_peers));
    return security;
  }

 private:
  mutable Mutex mutex_;
  NetworkSecurity policy_ SYNOD_GUARDED_BY(mutex_){.accepts_plaintext = true};
  std::multiset<NodeId> plaintext_ SYNOD_GUARDED_BY(mutex_);
};

}  // namespace synod
