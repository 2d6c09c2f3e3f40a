// The bytes of a segment: writes, which hold records. docs/log-format.md specifies them.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_system.h"
#include "storage/record.h"

namespace synod::storage {

// Segments are numbered from 1, so the default position precedes the whole log.
struct LogPosition {
  std::uint64_t segment = 0;
  std::uint64_t offset = 0;

  friend auto operator<=>(const LogPosition&, const LogPosition&) = default;
};

// Where a record or a write lies.
struct Place {
  LogPosition start;
  std::uint64_t size = 0;

  LogPosition end() const { return {start.segment, start.offset + size}; }
};

struct WriteHeader {
  std::uint64_t checksum = 0;
  std::uint64_t length = 0;  // Of the records that follow.
  LogPosition synced;        // The end of the write before, which was synced before this began.
};

inline constexpr std::uint64_t kRecordHeaderBytes = 32;

// What the index needs to know of a record.
struct IndexItem {
  RecordKind kind;
  GroupId group;
  std::uint64_t key;
  Place place;
  std::string meta;
};

// The records of one or more writes in a row.
struct Written {
  std::vector<IndexItem> items;
  Place last_write;
  std::uint64_t bytes = 0;  // On disk.
  LogPosition synced{};     // As in the header of the last write.
};

constexpr std::uint64_t RoundUpToBlocks(std::uint64_t bytes) {
  return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
}

std::uint64_t EncodedSize(std::span<const Record> records);

// The size on disk of a write whose records take `length` bytes.
constexpr std::uint64_t WriteSize(std::uint64_t length) {
  return RoundUpToBlocks(sizeof(WriteHeader) + length);
}

// Fills `out`, which must have the size of the write. The `summary` goes before the other records.
void EncodeWrite(std::uint64_t salt, LogPosition at, LogPosition synced,
                 std::span<const Record> records, std::span<char> out,
                 const Record* summary = nullptr);

// The write of `records` at `at`, behind a summary that takes `summary_bytes`.
Written DescribeWrite(LogPosition at, LogPosition synced, std::uint64_t summary_bytes,
                      std::span<const Record> records);

// These three yield nothing unless `bytes` starts with what was written at `at` in this log.
std::optional<WriteHeader> DecodeWriteHeader(std::uint64_t salt, LogPosition at,
                                             std::string_view bytes);
std::optional<std::vector<Record>> DecodeWrite(std::uint64_t salt, LogPosition at,
                                               const Bytes& bytes);
std::optional<Record> DecodeRecord(std::uint64_t salt, LogPosition at, const Bytes& bytes);

// The size that the record at the start of `bytes` claims to have, if it claims to be of `group`.
std::optional<std::uint64_t> ClaimedSize(GroupId group, std::string_view bytes);

}  // namespace synod::storage
