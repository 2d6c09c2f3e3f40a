#include "storage/summary.h"

#include <string>
#include <utility>

#include "base/coding.h"

namespace synod::storage {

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
    PutFixed(out, item.kind);
    for (const std::uint64_t number :
         {item.group.value(), item.key, item.place.size, item.meta.size()}) {
      PutVarint(out, number);
    }
    out += item.meta;
  }
  return {RecordKind::kState, kSummaryGroup, 0, {}, Value(std::move(out))};
}

std::optional<Written> ParseSummary(const Record& record) {
  if (!IsSummary(record)) return std::nullopt;
  Decoder in(record.value.view());
  Written write;
  write.synced = {in.Varint(), in.Varint()};
  write.last_write = {{in.Varint(), in.Varint()}, in.Varint()};
  write.bytes = write.last_write.size;
  const LogPosition end = write.last_write.end();
  Place place{write.last_write.start, in.Varint()};
  while (!in.empty()) {
    const auto kind = in.Fixed<RecordKind>();
    const GroupId group{in.Varint()};
    const std::uint64_t key = in.Varint();
    place = {place.end(), in.Varint()};
    if (place.end() <= place.start || place.end() > end) return std::nullopt;
    write.items.push_back({kind, group, key, place, std::string(in.Take(in.Varint()))});
  }
  if (!in.finished() || end <= write.last_write.start) return std::nullopt;
  return write;
}

}  // namespace synod::storage
