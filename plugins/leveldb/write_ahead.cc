#include "write_ahead.h"

#include <optional>
#include <string>

#include "record_reader.h"

namespace synod::ldb {
namespace {

struct BatchSpan {
  std::uint64_t sequence;
  std::uint64_t changes;
};

// A checksum covers only a fragment, so a stale one can end a record that is no batch.
std::optional<BatchSpan> ParseBatch(std::string_view record) {
  FieldReader fields(record);
  const BatchSpan batch{fields.Fixed(8), fields.Fixed(4)};
  for (std::uint64_t i = 0; i < batch.changes && fields.ok(); ++i) {
    const bool has_value = fields.Fixed(1) != 0;
    fields.String();
    if (has_value) fields.String();
  }
  return fields.ok() && fields.at_end() ? std::optional(batch) : std::nullopt;
}

// Whether the change numbered `sequence`, which should come at `start`, has been synced. The
// lengths that lead to the next mark are lost, so it searches. A stale mark has a number that does
// not fit. Of a file's first change it is known only that it comes after `stored_sequence`.
bool IsSyncedBeyond(std::string_view file, std::size_t start, std::optional<std::uint64_t> sequence,
                    std::uint64_t stored_sequence) {
  constexpr std::size_t kChecksumBytes = 4;
  constexpr std::string_view kAfterChecksum("\x0c\0\x01", 3);  // A whole record of 12 bytes.
  for (std::size_t at = file.find(kAfterChecksum, start + kChecksumBytes);
       at != std::string_view::npos; at = file.find(kAfterChecksum, at + 1)) {
    RecordReader records(file, at - kChecksumBytes);
    const std::optional<BatchSpan> mark = ParseBatch(records.Next().value_or(""));
    if (!mark || records.end() == file.size()) continue;
    if (mark->sequence <= sequence.value_or(stored_sequence + 1)) continue;
    if (!sequence || mark->sequence <= *sequence + at) return true;
  }
  return false;
}

}  // namespace

WriteAheadEnd WriteAheadEnd::Of(std::string_view file, std::uint64_t stored_sequence) {
  RecordReader records(file);
  std::optional<std::uint64_t> sequence;
  std::size_t end = 0;
  while (const std::optional<std::string> record = records.Next()) {
    const std::optional<BatchSpan> batch = ParseBatch(*record);
    if (!batch || (sequence && batch->sequence != *sequence)) break;
    if (batch->sequence <= stored_sequence) return {end, Cause::kBadBytes};
    sequence = batch->sequence + batch->changes;
    end = records.end();
  }
  if (end == file.size()) return {end, Cause::kNoMoreBytes};
  const bool synced = IsSyncedBeyond(file, end, sequence, stored_sequence);
  return {end, synced ? Cause::kBadSyncedBytes : Cause::kBadBytes};
}

}  // namespace synod::ldb
