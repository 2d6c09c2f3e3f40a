// The bytes that go into a user's LogStorage. docs/log-storage.md specifies them.
#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "storage/record.h"
#include "synod/log_storage.h"
#include "synod/status.h"

namespace synod::storage {

// The log's own states. Its users have the smaller keys.
inline constexpr std::uint64_t kTrimKey = std::numeric_limits<std::uint64_t>::max();
inline constexpr std::uint64_t kHeadKey = kTrimKey - 1;
inline constexpr GroupId kHeadGroup{kTrimKey};

// Part of every write, so that a storage shows whose it is and whether it has lost any.
struct Head {
  std::uint64_t log_id = 0;
  std::uint64_t writes = 0;  // The number of the write. One that fails uses its number up.
};

// Adds a checksum that covers the record's log and name too. A trim becomes the state kTrimKey.
LogRecord Pack(std::uint64_t log_id, const Record& record);
LogRecord PackHead(const Head& head);

// These fail with Corruption, and the last also with Unsupported.
Result<Record> Unpack(std::uint64_t log_id, RecordKind kind, GroupId group, std::uint64_t key,
                      const Bytes& packed);
Result<std::uint64_t> UnpackTrim(std::uint64_t log_id, GroupId group, const Bytes& packed);
Result<Head> UnpackHead(const Bytes& packed, const std::string& place);

}  // namespace synod::storage
