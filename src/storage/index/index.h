// Where each live record lies, and how much of each segment is live, as rows of an IndexStore.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/time.h"
#include "storage/index/index_rows.h"
#include "storage/index/index_table.h"
#include "storage/index/staged_records.h"
#include "storage/index_store.h"
#include "storage/segments/format.h"

namespace synod::storage {

// Some live records, found for copying. Only the last may take them beyond `max_bytes`.
struct Selection {
  bool full() const { return items.size() >= max_records || bytes >= max_bytes; }

  std::size_t max_records = 0;
  std::uint64_t max_bytes = 0;
  std::vector<IndexItem> items{};
  std::uint64_t bytes = 0;
};

// A segment, and a group with live records there.
using Share = std::pair<std::uint64_t, GroupId>;

// Shares not to copy from, and until when.
using PausedShares = std::map<Share, Time>;

// Not thread-safe. What is added can be looked up at once, and is stored by Flush. After a failed
// Flush the index still answers, but must not flush again. After any other failure it must be
// thrown away.
//
// The records of the latest segment are only staged. A group's are settled, that is, turned into
// rows, when it is asked about or trims, and all are at the next segment or Flush. So the rows cost
// per group and segment, not per record.
class Index {
 public:
  // Fails if `store` has lost a batch from the middle or belongs to another log. Without a store,
  // the index starts empty and must never flush.
  static Result<Index> Open(std::unique_ptr<IndexStore> store, std::uint64_t salt);

  bool has_store() const { return store_ != nullptr; }

  // The index covers the log through this write. It has no size if the index is empty.
  const Place& last_write() const { return last_write_; }

  // The bytes of the live records, by segment. A segment with none is left out. Staged records do
  // not count yet, and those that they replace still do.
  const std::map<std::uint64_t, std::uint64_t>& live_bytes() const { return live_bytes_; }

  // Whether enough has been added for a Flush. That bounds the memory of the changes, and the tail
  // that a start reads.
  bool WantsFlush(std::uint64_t segment_bytes) const;

  // Adding the latest writes a second time changes nothing.
  Status Add(const Written& written);
  Status SettleAll();
  Status Flush();

  Result<PageRow> PageOf(GroupId group, std::uint64_t instance);
  Result<std::optional<std::string>> State(GroupId group, std::uint64_t key);
  Result<TrimRow> Trim(GroupId group) const { return trims_.Get(group.value(), 0); }

  // For each group with live entries in `segments`, an upper bound on those entries' instances.
  Result<std::map<GroupId, std::uint64_t>> Pins(const std::vector<std::uint64_t>& segments) const;

  // Adds live records of `segment` to `selection`, until the selection is full.
  Status Select(std::uint64_t segment, const PausedShares& paused, Selection& selection);

 private:
  Index(std::unique_ptr<IndexStore> store, std::uint64_t salt);

  Status ForgetSummary();
  Status AddItem(const IndexItem& item);
  Status Settle(GroupId group);
  Status AddEntries(GroupId group, std::vector<StagedRecords::Entry> entries);
  Status AddTrim(const IndexItem& item);

  // Counts `item`, a state or trim, as live, and the record that `place` named as dead.
  Status Replace(Place& place, const IndexItem& item);
  Status Release(RecordKind kind, GroupId group, Place& place);
  Status SetLiveBytes(std::uint64_t segment, std::uint64_t bytes);

  Status SelectEntries(std::uint64_t segment, GroupId group, const ShareRow& share,
                       Selection& selection);
  Status SelectOthers(std::uint64_t segment, GroupId group, Selection& selection);

  std::unique_ptr<IndexStore> store_;
  std::uint64_t salt_;
  std::uint64_t batches_ = 0;
  Place last_write_;

  IndexTable<PageRow> pages_;    // By group and instance / PageRow::kEntries.
  IndexTable<StateRow> states_;  // By group and key.
  IndexTable<TrimRow> trims_;    // By group and 0.
  IndexTable<ShareRow> shares_;  // By segment and group.
  IndexTable<LiveRow> live_;     // By 0 and segment.

  std::map<std::uint64_t, std::uint64_t> live_bytes_;  // All of `live_`.
  StagedRecords staged_;
  bool dirty_ = false;  // These four describe what was added since the last Flush.
  bool left_segment_ = false;
  std::size_t unflushed_groups_ = 0;  // A group counts again once it has been settled.
  std::uint64_t unflushed_bytes_ = 0;
};

}  // namespace synod::storage
