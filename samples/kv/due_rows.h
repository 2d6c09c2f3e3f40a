// Scans of the spaces whose names start with the time at which the row is due for removal.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kv/clock.h"
#include "kv/rows.h"

namespace kv {

// One scan stops at whichever it reaches first. Replicas must agree on both.
inline constexpr std::size_t kSweepKeys = 2048;
inline constexpr std::size_t kSweepBytes = std::size_t{1} << 20;

inline std::string TimedName(Millis time, std::string_view key) {
  return EncodeNumber(time).append(key);
}

// The time at the start of `bytes`.
inline Millis DecodeTime(std::string_view bytes) {
  return static_cast<Millis>(DecodeNumber(bytes));
}

// A short name that has the time of `name` and does not sort after it. A scan that starts there is
// spared the tombstones of earlier sweeps.
inline std::string ScanStart(std::string_view name) { return std::string(name.substr(0, 64)); }

struct DueRows {
  std::vector<std::string> names;
  std::optional<std::string> next;  // The ScanStart of the first other row, if there is one.
};

// Up to `max_rows` rows from `start` on whose time is before `now`.
DueRows FindDueRows(const synod::Keys& rows, Space space, std::string_view start, Millis now,
                    std::size_t max_rows);

}  // namespace kv
