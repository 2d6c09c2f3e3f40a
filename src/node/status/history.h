#pragma once

#include <cstddef>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "base/mutex.h"
#include "base/reporter.h"
#include "base/runtime.h"
#include "base/text.h"

namespace synod {

// The latest things that this node has seen happen to the cluster, for ClusterStatus::events. Each
// is logged too. Thread-safe.
class History {
 public:
  struct Entry {
    WallTime time;
    std::string text;
    bool about_peer;  // Every node has such an entry of its own.
  };
  static constexpr std::size_t kMost = 64;

  // The references must outlive it.
  History(const Clock& clock, const Reporter& reporter) : clock_(clock), reporter_(reporter) {}

  void Add(const auto&... parts) { Push({clock_.WallTime(), Text(parts...), false}); }
  void AddOfPeer(const auto&... parts) { Push({clock_.WallTime(), Text(parts...), true}); }

  std::vector<Entry> entries() const {
    const MutexLock lock(mutex_);
    return {entries_.begin(), entries_.end()};
  }

 private:
  void Push(Entry entry) {
    reporter_.Info(entry.text);
    const MutexLock lock(mutex_);
    if (entries_.size() == kMost) entries_.pop_front();
    entries_.push_back(std::move(entry));
  }

  const Clock& clock_;
  const Reporter& reporter_;
  mutable Mutex mutex_;
  std::deque<Entry> entries_ SYNOD_GUARDED_BY(mutex_);
};

}  // namespace synod
