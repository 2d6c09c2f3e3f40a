#include "kv/due_rows.h"

#include <utility>

namespace kv {

synod::Result<DueRows> FindDueRows(Shard& shard, Space space, std::string_view start, Millis now,
                                   std::size_t max_rows) {
  const auto cursor = shard.Scan(space, start);
  if (!cursor.ok()) return cursor.status();
  DueRows due;
  for (std::size_t bytes = 0; !due.next;) {
    const synod::Result<Rows> row = cursor.value()->Next(1);
    if (!row.ok()) return row.status();
    if (row.value().empty()) break;
    std::string name = row.value().front().first.substr(Shard::kNameOffset);
    if (DecodeTime(name) >= now || due.names.size() >= max_rows || bytes >= kSweepBytes) {
      due.next = ScanStart(name);
    } else {
      bytes += name.size();
      due.names.push_back(std::move(name));
    }
  }
  return due;
}

}  // namespace kv
