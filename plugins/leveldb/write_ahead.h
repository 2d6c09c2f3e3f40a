// Each record of a write-ahead file is a batch: the sequence number of its first change (8 bytes),
// the number of its changes (4), and those.
//
// An empty batch marks a sync. Nothing follows it unless all that is before it has been synced.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace synod::ldb {

// Where the unbroken run of batches at the start of a write-ahead file ends, and why.
struct WriteAheadEnd {
  enum class Cause : std::uint8_t {
    kNoMoreBytes,
    kBadBytes,  // Nothing in the file shows that they were synced.
    kBadSyncedBytes,
  };

  // A batch whose number is not above `stored_sequence` is stale: it is from an earlier file.
  static WriteAheadEnd Of(std::string_view file, std::uint64_t stored_sequence);

  std::size_t offset;
  Cause cause;
};

}  // namespace synod::ldb
