// The records on their way into the log: pending, being written, or synced and not yet indexed.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "storage/log.h"
#include "storage/segments/format.h"

namespace synod::storage {

// Not thread-safe.
class AppendQueue {
 public:
  // `bytes` is the encoded size of `records`.
  void Append(std::vector<Record> records, std::size_t bytes);

  // Appends copies of records that the index holds to be live. The last record in the log wins, so
  // it leaves out each copy that would follow a newer record, which the index has not yet seen.
  // Only once all earlier copies are synced.
  void AppendCopies(std::vector<Record> copies);

  bool has_pending() const { return !pending_.records.empty(); }
  bool copies_pending() const { return pending_.copies; }
  bool copies_unsynced() const { return pending_.copies || writing_.copies; }

  // Whether a record that is not synced would change what a read of `range` returns.
  bool Affects(const EntryRange& range) const;

  // Makes what is pending the next write, behind the records of one that has failed.
  // The caller may read the records returned without the lock, until it calls EndWrite.
  const std::vector<Record>& BeginWrite();

  struct Batch {
    std::vector<Record> records;
    std::size_t appended_bytes = 0;  // Without the copies.
    bool copies = false;
  };

  // The write is synced, as `write`. Returns its records, to be freed unlocked.
  Batch EndWrite(Written write);

  const Written& unindexed() const { return unindexed_; }
  Written TakeUnindexed() { return std::exchange(unindexed_, {}); }

 private:
  Batch pending_;
  Batch writing_;
  Written unindexed_;
};

}  // namespace synod::storage
