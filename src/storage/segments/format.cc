#include "storage/segments/format.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/check.h"
#include "base/coding.h"

namespace synod::storage {
namespace {

struct RecordHeader {
  std::uint64_t checksum;
  std::uint64_t group;
  std::uint64_t key;
  std::uint32_t value_size;
  std::uint16_t meta_size;
  RecordKind kind;
  std::uint8_t reserved;
};

static_assert(sizeof(WriteHeader) == 32 && sizeof(RecordHeader) == kRecordHeaderBytes);

constexpr std::size_t kChecksumBytes = sizeof(std::uint64_t);

// `bytes` starts with the checksum's own field. The seed ties it to one place in one log, so stale
// bytes, and values that look like writes, are never believed.
std::uint64_t Checksum(std::uint64_t salt, LogPosition at, std::string_view bytes,
                       std::uint64_t digest = 0) {
  return Hash(bytes.substr(kChecksumBytes), Hash(RawBytes(at), salt) ^ digest);
}

std::uint64_t SizeOf(const Record& record) {
  return sizeof(RecordHeader) + record.meta.size() + record.value.size();
}

char* Put(char* out, std::string_view bytes) { return std::copy(bytes.begin(), bytes.end(), out); }

char* EncodeRecord(std::uint64_t salt, LogPosition at, const Record& record, char* out) {
  SYNOD_CHECK(std::in_range<std::uint16_t>(record.meta.size()));
  SYNOD_CHECK(std::in_range<std::uint32_t>(record.value.size()));
  const RecordHeader header{.checksum = 0,
                            .group = record.group.value(),
                            .key = record.key,
                            .value_size = static_cast<std::uint32_t>(record.value.size()),
                            .meta_size = static_cast<std::uint16_t>(record.meta.size()),
                            .kind = record.kind,
                            .reserved = 0};
  char* const value = Put(Put(out, RawBytes(header)), record.meta);
  Put(out, RawBytes(Checksum(salt, at, {out, value}, record.value.digest())));
  return Put(value, record.value.view());
}

}  // namespace

std::uint64_t EncodedSize(std::span<const Record> records) {
  std::uint64_t size = 0;
  for (const Record& record : records) size += SizeOf(record);
  return size;
}

void EncodeWrite(std::uint64_t salt, LogPosition at, LogPosition synced,
                 std::span<const Record> records, std::span<char> out, const Record* summary) {
  WriteHeader header{.length = EncodedSize(records), .synced = synced};
  if (summary != nullptr) header.length += SizeOf(*summary);
  SYNOD_CHECK(out.size() == WriteSize(header.length));
  header.checksum = Checksum(salt, at, RawBytes(header));
  char* next = Put(out.data(), RawBytes(header));
  const auto add = [&](const Record& record) {
    const auto skip = static_cast<std::uint64_t>(next - out.data());
    next = EncodeRecord(salt, {at.segment, at.offset + skip}, record, next);
  };
  if (summary != nullptr) add(*summary);
  for (const Record& record : records) add(record);
  std::fill(next, out.data() + out.size(), '\0');
}

Written DescribeWrite(LogPosition at, LogPosition synced, std::uint64_t summary_bytes,
                      std::span<const Record> records) {
  Written written;
  written.items.reserve(records.size());
  Place place{at, sizeof(WriteHeader) + summary_bytes};
  for (const Record& record : records) {
    place = {place.end(), SizeOf(record)};
    written.items.push_back({record.kind, record.group, record.key, place, record.meta});
  }
  written.last_write = {at, RoundUpToBlocks(place.end().offset - at.offset)};
  written.bytes = written.last_write.size;
  written.synced = synced;
  return written;
}

std::optional<WriteHeader> DecodeWriteHeader(std::uint64_t salt, LogPosition at,
                                             std::string_view bytes) {
  Decoder in(bytes);
  const auto header = in.Fixed<WriteHeader>();
  if (!in.ok() || header.checksum != Checksum(salt, at, RawBytes(header))) return std::nullopt;
  return header;
}

std::optional<std::vector<Record>> DecodeWrite(std::uint64_t salt, LogPosition at,
                                               const Bytes& bytes) {
  const std::optional<WriteHeader> header = DecodeWriteHeader(salt, at, bytes.view());
  // The size of the write wraps around for the largest lengths.
  if (!header || bytes.size() < std::max(header->length, WriteSize(header->length))) {
    return std::nullopt;
  }
  const std::string_view write = bytes.view().substr(0, sizeof(WriteHeader) + header->length);
  std::vector<Record> records;
  for (std::uint64_t skip = sizeof(WriteHeader); skip < write.size();) {
    std::optional<Record> record =
        DecodeRecord(salt, {at.segment, at.offset + skip}, bytes.Slice(write.substr(skip)));
    if (!record) return std::nullopt;
    skip += SizeOf(*record);
    records.push_back(std::move(*record));
  }
  return records;
}

std::optional<std::uint64_t> ClaimedSize(GroupId group, std::string_view bytes) {
  const auto header = Decoder(bytes).Fixed<RecordHeader>();
  if (header.group != group.value()) return std::nullopt;
  return sizeof header + header.meta_size + std::uint64_t{header.value_size};
}

std::optional<Record> DecodeRecord(std::uint64_t salt, LogPosition at, const Bytes& bytes) {
  Decoder in(bytes.view());
  const auto header = in.Fixed<RecordHeader>();
  const std::string_view meta = in.Take(header.meta_size);
  Value value(bytes.Slice(in.Take(header.value_size)));
  const std::string_view covered = bytes.view().substr(0, sizeof header + meta.size());
  if (!in.ok() || header.checksum != Checksum(salt, at, covered, value.digest())) {
    return std::nullopt;
  }
  return Record{header.kind, GroupId(header.group), header.key, std::string(meta),
                std::move(value)};
}

}  // namespace synod::storage
