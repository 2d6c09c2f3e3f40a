// What SCAN and DBSIZE ask of one group, and what they learn.
//
// A group lists its keys in order, so a scan goes on from a key. A cursor is too small for one, and
// holds the number of a bookmark instead: a key of that group, with a deadline, whose value is
// where to go on. It is replicated like any other, so every node can continue the scan, also after
// a restart, and release 1.0 can execute its record.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kv/clock.h"
#include "kv/record.h"
#include "synod/status.h"

namespace kv {

// Keys that start with it are neither listed nor counted.
inline constexpr std::string_view kBookmarkPrefix = "\xff\xffsynod-kv cursor ";

inline std::string BookmarkKey(std::uint64_t bookmark) {
  return std::string(kBookmarkPrefix) + std::to_string(bookmark);
}

// The group executes nothing during a query, so one stops at whichever of these it reaches first.
inline constexpr std::size_t kSliceKeys = 4096;
inline constexpr std::size_t kSliceBytes = std::size_t{1} << 20;  // Of keys and values.

struct Listing {
  std::uint64_t bookmark = 0;  // Without such a one, it starts at the group's first key.
  std::string pattern = "*";
  std::size_t count = kSliceKeys;  // How many keys to look at.
  std::size_t limit = SIZE_MAX;    // Of the keys found, as a reply. The first may be too large.
  Millis now = 0;                  // As in Inquiry.

  friend bool operator==(const Listing&, const Listing&) = default;
};

struct Page {
  bool needs_sweep = false;  // As in Findings.
  std::size_t examined = 0;
  std::vector<std::string> keys{};
  std::optional<std::string> next{};  // Where to go on, unless the group has no more.

  friend bool operator==(const Page&, const Page&) = default;
};

// About what a key adds to a reply.
inline std::size_t ListedBytes(std::string_view key) { return key.size() + 16; }

std::string EncodeListing(const Listing& listing);
synod::Result<Listing> DecodeListing(const Record& query);
std::string EncodePage(const Page& page);
synod::Result<Page> DecodePage(const synod::Result<std::string>& answer);

// The answer to a kCount. None means that the replica has not finished, and must be asked again.
std::string EncodeCount(std::optional<std::uint64_t> count);
synod::Result<std::optional<std::uint64_t>> DecodeCount(const synod::Result<std::string>& answer);

}  // namespace kv
