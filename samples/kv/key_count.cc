#include "kv/key_count.h"

#include <algorithm>

#include "kv/listing.h"
#include "kv/rows.h"
#include "kv/slice.h"

namespace kv {

std::optional<std::uint64_t> KeyCount::Advance(const synod::Keys& rows) {
  reads_since_asked_ = 0;
  if (next_) {
    std::uint64_t more = 0;  // Apart, because a fault of the disk ends the slice with an exception.
    next_ = VisitSlice(rows, "", *next_, kSliceKeys, [&](std::string_view) {
      ++more;
      return true;
    });
    count_ += more;
  }
  return next_ ? std::nullopt : std::optional(count_);
}

void KeyCount::BeforeWrite(const synod::Keys& rows, std::string_view key, bool will_exist) {
  if ((next_ && key >= *next_) || key.starts_with(kBookmarkPrefix)) return;
  if (++reads_since_asked_ > std::max<std::uint64_t>(count_, kSliceKeys)) {
    *this = {};
    return;
  }
  if (rows.Get(Row(Space::kValue, key))) --count_;
  if (will_exist) ++count_;
}

}  // namespace kv
