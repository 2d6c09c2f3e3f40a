#include "kv/slice.h"

#include <algorithm>

#include "kv/listing.h"
#include "kv/rows.h"

namespace kv {
namespace {

// The shortest string that sorts after `before` and not after `key`.
std::string Separator(std::string_view before, std::string_view key) {
  const auto common = std::ranges::mismatch(before, key).in2 - key.begin();
  return std::string(key.substr(0, common + 1));
}

}  // namespace

std::optional<std::string> VisitSlice(const synod::Keys& rows, std::string_view prefix,
                                      std::string_view from, std::size_t max_keys,
                                      const std::function<bool(std::string_view key)>& visit) {
  std::size_t keys_left = std::min(max_keys, kSliceKeys);
  std::size_t bytes = 0;
  std::string last;
  std::optional<std::string> next;
  bool met_bookmarks = false;
  const auto step = [&](std::string_view row, std::string_view value) {
    const std::string_view key = row.substr(sizeof(Space));
    met_bookmarks = key.starts_with(kBookmarkPrefix);
    if (met_bookmarks) return false;
    if (keys_left == 0 || bytes >= kSliceBytes || !visit(key)) {
      next = Separator(last, key);
      return false;
    }
    --keys_left;
    bytes += key.size() + value.size();
    last = key;
    return true;
  };
  rows.Scan(Row(Space::kValue, prefix), Row(Space::kValue, from), step);
  if (met_bookmarks) {
    std::string after_bookmarks = Row(Space::kValue, kBookmarkPrefix);
    ++after_bookmarks.back();
    rows.Scan(Row(Space::kValue, prefix), after_bookmarks, step);
  }
  return next;
}

}  // namespace kv
