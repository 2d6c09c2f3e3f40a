#pragma once

#include <deque>
#include <optional>
#include <utility>

#include "base/check.h"
#include "storage/log.h"

namespace synod::storage {

// A call of Log::Read that has not started yet.
struct WaitingRead {
  Ticket after = 0;  // It must see the appends through this one.
  EntryRange range;
  Log::ReadDone done;
};

// Numbers a log's appends, knows how far they are synced, and holds the reads that wait for a
// sync. Not thread-safe.
class SyncProgress {
 public:
  Ticket Append(bool sync) {
    ++appended_;
    if (sync) wanted_ = appended_;
    return appended_;
  }

  // The appends through `ticket` are durable. False if that was known.
  bool MarkSynced(Ticket ticket) {
    SYNOD_CHECK(synced_ <= ticket && ticket <= appended_);
    return std::exchange(synced_, ticket) < ticket;
  }

  Ticket appended() const { return appended_; }
  Ticket synced() const { return synced_; }

  // Whether an append that asked for a sync has not had it yet.
  bool sync_wanted() const { return wanted_ > synced_; }

  // The read waits for the appends that have asked for a sync so far.
  void AddRead(const EntryRange& range, Log::ReadDone done) {
    reads_.push_back({wanted_, range, std::move(done)});
  }

  // The oldest read, if its appends are synced or will not be because the log has failed.
  std::optional<WaitingRead> TakeRead(bool log_failed) {
    if (reads_.empty() || (reads_.front().after > synced_ && !log_failed)) return std::nullopt;
    WaitingRead read = std::move(reads_.front());
    reads_.pop_front();
    return read;
  }

 private:
  Ticket appended_ = 0;
  Ticket wanted_ = 0;  // The last append that asked for a sync.
  Ticket synced_ = 0;
  std::deque<WaitingRead> reads_;  // In the order of their tickets.
};

}  // namespace synod::storage
