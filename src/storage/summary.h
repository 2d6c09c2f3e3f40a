// The record that opens each write and repeats the write before it, all but its values. So a
// damaged write loses nothing that a peer cannot supply, and the log knows which values it has
// lost.
#pragma once

#include <limits>
#include <optional>

#include "storage/format.h"

namespace synod::storage {

// A summary is a state of this group, which release 1.0 ignores. The index does not learn of it.
inline constexpr GroupId kSummaryGroup{std::numeric_limits<std::uint64_t>::max() - 2};

inline bool IsSummary(const Record& record) {
  return record.kind == RecordKind::kState && record.group == kSummaryGroup;
}

// `write` is a single write.
Record Summarize(const Written& write);

// Null unless `record` is a well-formed summary.
std::optional<Written> ParseSummary(const Record& record);

}  // namespace synod::storage
