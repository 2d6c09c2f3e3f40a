#include "storage/segments/summary.h"

#include <array>
#include <string>
#include <utility>

#include "base/coding.h"

namespace synod::storage {
namespace {

// Without its items.
Written TakeWrite(Decoder& in) {
  Written write;
  write.synced = {in.Varint(), in.Varint()};
  write.last_write = {{in.Varint(), in.Varint()}, in.Varint()};
  write.bytes = write.last_write.size;
  return write;
}

}  // namespace

Record Summarize(const Written& write) {
  constexpr std::size_t kUsualItemBytes = 24;
  const auto& [start, size] = write.last_write;
  const std::uint64_t skip =
      write.items.empty() ? 0 : write.items.front().place.start.offset - start.offset;
  std::string out;
  out.reserve((write.items.size() + 1) * kUsualItemBytes);
  for (const std::uint64_t number :
       {write.synced.segment, write.synced.offset, start.segment, start.offset, size, skip}) {
    PutVarint(out, number);
  }
  for (const IndexItem& item : write.items) {
    std::array<char, 5 * kMaxVarintBytes> head;
    const char* const end = WriteVarints(WriteFixed(head.data(), item.kind), item.group.value(),
                                         item.key, item.place.size, item.meta.size());
    out.append(head.data(), end - head.data()).append(item.meta);
  }
  return {RecordKind::kState, kSummaryGroup, 0, {}, Value(std::move(out))};
}

std::optional<std::uint64_t> SummarySize(LogPosition write, std::string_view bytes) {
  Decoder in(bytes);
  in.Take(sizeof(WriteHeader));
  const std::optional<std::uint64_t> size = ClaimedSize(kSummaryGroup, in.rest());
  if (!size) return std::nullopt;
  in.Take(kRecordHeaderBytes);
  const LogPosition end = TakeWrite(in).last_write.end();
  const bool precedes = write.offset == 0 ? end.segment < write.segment : end == write;
  return precedes ? size : std::nullopt;
}

std::optional<Written> ParseSummary(const Record& record) {
  if (!IsSummary(record) || !record.meta.empty()) return std::nullopt;
  Decoder in(record.value.view());
  Written write = TakeWrite(in);
  const LogPosition start = write.last_write.start;
  const LogPosition end = write.last_write.end();
  Place place{start, in.Varint()};
  while (!in.empty()) {
    const auto kind = in.Fixed<RecordKind>();
    const GroupId group{in.Varint()};
    const std::uint64_t key = in.Varint();
    place = {place.end(), in.Varint()};
    const std::string_view meta = in.Take(in.Varint());
    const bool inside = start < place.start && place.start < place.end() && place.end() <= end;
    if (!inside || !std::in_range<std::uint16_t>(meta.size()) ||
        place.size < kRecordHeaderBytes + meta.size()) {
      return std::nullopt;
    }
    write.items.push_back({kind, group, key, place, std::string(meta)});
  }
  if (!in.finished() || end <= start || write.synced > start) return std::nullopt;
  return write;
}

}  // namespace synod::storage
