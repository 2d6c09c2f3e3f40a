#include "storage/custom/custom_format.h"

#include <array>
#include <utility>

#include "base/check.h"
#include "base/coding.h"
#include "base/text.h"

namespace synod::storage {
namespace {

constexpr std::uint32_t kCustomFormatVersion = 1;

// A head is read to learn the log's id, so its checksum cannot depend on the id.
constexpr std::uint64_t kAnyLog = 0;

std::uint64_t ChecksumOfPacked(std::uint64_t log_id, const Record& record) {
  const std::array<std::uint64_t, 4> name = {log_id, static_cast<std::uint64_t>(record.kind),
                                             record.group.value(), record.key};
  return Hash(record.meta, Hash(RawBytes(name), record.value.digest()));
}

Status DamagedInStorage(RecordKind kind, GroupId group, std::uint64_t key) {
  return Error(StatusCode::kCorruption, "the log storage returned damaged bytes for ",
               kind == RecordKind::kEntry ? "entry " : "state ", key, " of group ", group);
}

}  // namespace

LogRecord Pack(std::uint64_t log_id, const Record& record) {
  if (record.kind == RecordKind::kTrim) {
    return Pack(log_id,
                {RecordKind::kState, record.group, kTrimKey, std::string(RawBytes(record.key))});
  }
  std::string out;
  out.reserve(16 + record.meta.size() + record.value.size());
  PutFixed(out, ChecksumOfPacked(log_id, record));
  PutVarint(out, record.meta.size());
  out.append(record.meta).append(record.value.view());
  const bool entry = record.kind == RecordKind::kEntry;
  return {entry ? LogRecord::Kind::kEntry : LogRecord::Kind::kState, record.group, record.key,
          Bytes(std::move(out))};
}

LogRecord PackHead(const Head& head) {
  return Pack(kAnyLog, {RecordKind::kState, kHeadGroup, kHeadKey,
                        Text(RawBytes(kCustomFormatVersion), RawBytes(head))});
}

Result<Record> Unpack(std::uint64_t log_id, RecordKind kind, GroupId group, std::uint64_t key,
                      const Bytes& packed) {
  Decoder in(packed.view());
  const auto checksum = in.Fixed<std::uint64_t>();
  Record record{kind, group, key, std::string(in.Take(in.Varint()))};
  record.value = Value(packed.Slice(in.rest()));
  if (in.ok() && checksum == ChecksumOfPacked(log_id, record)) return record;
  return DamagedInStorage(kind, group, key);
}

Result<std::uint64_t> UnpackTrim(std::uint64_t log_id, GroupId group, const Bytes& packed) {
  SYNOD_ASSIGN_OR_RETURN(const Record record,
                         Unpack(log_id, RecordKind::kState, group, kTrimKey, packed));
  Decoder in(record.meta);
  const auto through = in.Fixed<std::uint64_t>();
  if (in.finished()) return through;
  return DamagedInStorage(RecordKind::kState, group, kTrimKey);
}

Result<Head> UnpackHead(const Bytes& packed, const std::string& place) {
  const Result<Record> record = Unpack(kAnyLog, RecordKind::kState, kHeadGroup, kHeadKey, packed);
  Decoder in(record.ok() ? record.value().meta : std::string_view());
  const auto version = in.Fixed<std::uint32_t>();
  if (version > kCustomFormatVersion) {
    return Error(StatusCode::kUnsupported, place, " has format version ", version,
                 ", and this release of Synod reads only up to version ", kCustomFormatVersion);
  }
  const auto head = in.Fixed<Head>();
  if (version != 0 && in.finished()) return head;
  return Error(StatusCode::kCorruption, place, " is damaged");
}

}  // namespace synod::storage
