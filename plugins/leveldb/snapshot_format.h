// A snapshot has one part, "entries", of chunks. Each is its length (8 bytes, big-endian) and then:
//
//   version (1 byte, now 1) | kind (1 byte) | name, value, name, value, ...
//
// Each name and value follows its length (4 bytes, little-endian). Kind 8 has the rows' whole
// names. Kind 7, which only synod-kv 1.0 writes, leaves out a 'd' at the start of each. A chunk
// without rows ends the part.
#pragma once

#include <cstddef>
#include <cstdint>

#include "rows.h"
#include "synod/snapshot.h"

namespace synod::ldb {

// The size of a batch or of a chunk, but for its last row.
inline constexpr std::size_t kBatchBytes = std::size_t{1} << 20;

// A row's name is its key without the first `prefix_bytes`.
Status WriteChunk(const Rows& rows, std::size_t prefix_bytes, SnapshotWriter& out);

// Gives names, and moves `offset` on.
Result<Rows> ReadChunk(SnapshotReader& in, std::uint64_t& offset);

}  // namespace synod::ldb
