// The record that opens each write and repeats the write before it, all but its values. So a
// damaged write loses nothing that a peer cannot supply, and the log knows which values it has
// lost.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "storage/segments/format.h"

namespace synod::storage {

// A summary is a state of this group, which release 1.0 ignores. The index does not learn of it.
inline constexpr GroupId kSummaryGroup{std::numeric_limits<std::uint64_t>::max() - 2};

inline bool IsSummary(const Record& record) {
  return record.kind == RecordKind::kState && record.group == kSummaryGroup;
}

// `write` is a single write.
Record Summarize(const Written& write);

// The size of the summary record in the write at `write`, which starts with `bytes`. Nothing is
// verified yet, but it is null unless the record claims to describe the write just before. So
// values and stale bytes cannot make a search read far.
std::optional<std::uint64_t> SummarySize(LogPosition write, std::string_view bytes);

// Null unless `record` is a well-formed summary.
std::optional<Written> ParseSummary(const Record& record);

}  // namespace synod::storage
