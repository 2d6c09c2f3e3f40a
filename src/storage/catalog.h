// Finds records: it keeps the index in step with the segments, and rebuilds it when it fails.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "storage/directory.h"
#include "storage/index.h"
#include "storage/log.h"
#include "storage/segment_reader.h"

namespace synod::storage {

// Not thread-safe. A call fails only if the segments do, or a fresh index does too.
class Catalog {
 public:
  Catalog(const LogOptions& options, const LogEnvironment& environment, const Directory& directory)
      : options_(options), environment_(environment), directory_(directory), reader_(directory) {}

  // Indexes the tail of the log, which must be synced. Returns the end of the log, and then the
  // ends of the open segments before it.
  Result<std::vector<LogPosition>> Recover();

  // Whether this many records, which take this much of the log, are worth a batch of the index.
  // It bounds the memory that they hold and the tail that a start reads. Thread-safe.
  bool FillsBatch(std::size_t records, std::uint64_t bytes) const;

  // `written` must be synced and follow what was added before.
  Status Add(const Written& written);
  Status Flush();

  Result<std::optional<std::string>> State(GroupId group, std::uint64_t key);
  Result<std::uint64_t> Trim(GroupId group);
  Result<std::vector<Record>> Entries(const EntryRange& range);

  void CloseFiles();

 private:
  Status OpenIndex();
  Status AddToIndex(Index& index, const Written& written) const;
  Status Rebuild(const Status& cause);

  // Returns what `use` makes of the index, rebuilding that once if need be.
  template <typename Use>
  std::invoke_result_t<Use, Index&> WithIndex(const Use& use);

  const LogOptions& options_;
  const LogEnvironment& environment_;
  const Directory& directory_;
  SegmentReader reader_;
  std::unique_ptr<Index> index_;  // Null after a rebuild has failed.
  Place last_write_;              // The last that was added, whatever became of the index.
};

}  // namespace synod::storage
