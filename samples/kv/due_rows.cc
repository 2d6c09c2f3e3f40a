#include "kv/due_rows.h"

namespace kv {

DueRows FindDueRows(const synod::Keys& rows, Space space, std::string_view start, Millis now,
                    std::size_t max_rows) {
  DueRows due;
  std::size_t bytes = 0;
  rows.Scan(Row(space), Row(space, start), [&](std::string_view row, std::string_view /*value*/) {
    const std::string_view name = row.substr(1);
    if (DecodeTime(name) >= now || due.names.size() >= max_rows || bytes >= kSweepBytes) {
      due.next = ScanStart(name);
      return false;
    }
    bytes += name.size();
    due.names.emplace_back(name);
    return true;
  });
  return due;
}

}  // namespace kv
