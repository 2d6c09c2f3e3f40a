// Finds records: it keeps the index in step with the segments, and rebuilds it when it fails.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "storage/index/index.h"
#include "storage/log.h"
#include "storage/segments/damaged_segments.h"
#include "storage/segments/directory.h"
#include "storage/segments/log_walker.h"
#include "storage/segments/segment_reader.h"

namespace synod::storage {

// Whether this many records, which take this much of the log, are worth handing to the catalog.
// That bounds the memory that unindexed records hold.
bool FillsIndexBatch(const LogOptions& options, std::size_t records, std::uint64_t bytes);

// Not thread-safe. A call fails only if the segments do, or a fresh index does too. An index that
// runs out of space is stalled: it keeps its changes in memory until Resume.
class Catalog {
 public:
  using LiveBytes = std::map<std::uint64_t, std::uint64_t>;

  Catalog(const LogOptions& options, const LogEnvironment& environment, const Directory& directory)
      : options_(options),
        environment_(environment),
        directory_(directory),
        reader_(directory),
        walker_(directory, reader_, damaged_) {}

  struct Tail {
    std::vector<LogPosition> ends;  // Of the log, and then of the open segments before that.
    std::optional<Written> last_write;
  };

  // Indexes the tail of the log and makes its last write durable.
  Result<Tail> Recover();

  // Checks, through new file handles, that the last write added and `later_write` are whole.
  Status CheckEnd(const Place& later_write);

  // `written` must be synced and follow what was added before.
  Status Add(const Written& written);
  Status Flush();

  // The last write with records that was added.
  const Place& last_write() const { return last_write_; }

  bool has_index() const { return index_ != nullptr; }
  bool stalled() const { return stalled_; }
  Status Resume();  // The index may stall again.

  Result<std::optional<std::string>> State(GroupId group, std::uint64_t key);
  Result<std::uint64_t> Trim(GroupId group);
  Result<std::vector<Record>> Entries(const EntryRange& range);
  Result<std::optional<std::string>> Meta(GroupId group, std::uint64_t instance);

  // A damaged state or trim is taken from the index, which holds all of it.
  Result<Record> Read(const IndexItem& item);

  SegmentReader& reader() { return reader_; }
  DamagedSegments& damaged() { return damaged_; }

  // See Index.
  Result<LiveBytes> Live();
  Result<std::map<GroupId, std::uint64_t>> Pins(const std::vector<std::uint64_t>& segments);
  Status Select(std::uint64_t segment, const PausedShares& paused, Selection& selection);

  // An open file would keep the space of a segment that is dropped.
  void CloseSegmentFiles() { reader_.CloseFiles(); }
  void CloseFiles();

 private:
  Result<std::optional<Written>> IndexTail();
  Result<std::unique_ptr<IndexStore>> OpenStore() const;
  Status OpenIndex();
  Status UseStore(Result<std::unique_ptr<IndexStore>> store);
  Status CatchUp();
  Status Rebuild(const Status& cause);
  Status AddToIndex(Index& index, const Written& written);
  Status FlushIndex(Index& index);
  void Stall(const Status& cause);

  // Returns what `use` makes of the index, after one rebuild if need be.
  template <typename Use>
  std::invoke_result_t<Use, Index&> WithIndex(const Use& use);

  const LogOptions& options_;
  const LogEnvironment& environment_;
  const Directory& directory_;
  SegmentReader reader_;
  DamagedSegments damaged_;
  LogWalker walker_;
  std::unique_ptr<Index> index_;  // Null after a rebuild has failed.
  Place last_write_;              // Kept here too, since it must survive the loss of the index.
  bool stalled_ = false;
};

}  // namespace synod::storage
