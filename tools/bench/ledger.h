// A summary of a group's values, kept both by those who propose and by those who execute.
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <string_view>

#include "synod/types.h"

namespace bench {

// Every value starts with a tag that no other value has.
inline constexpr std::size_t kTagBytes = sizeof(std::uint64_t);

// The digest is a sum, so ledgers merge in any order. Each term covers the value's position, so
// values that change places change the digest.
struct Ledger {
  std::uint64_t count = 0;
  std::uint64_t digest = 0;

  // Costs the same at any size: it reads the tag, the end, and one word that moves with the tag.
  void Add(synod::Position position, std::string_view value) {
    std::array<std::uint64_t, 6> words{position.instance, position.index, value.size()};
    if (value.size() >= kTagBytes) {
      const std::size_t last = value.size() - kTagBytes;
      std::memcpy(&words[3], value.data(), kTagBytes);
      std::memcpy(&words[4], value.data() + last, kTagBytes);
      const std::uint64_t fraction = (words[3] * XXH_PRIME64_1) >> 32;
      std::memcpy(&words[5], value.data() + ((fraction * last) >> 32), kTagBytes);
    }
    ++count;
    digest += XXH3_64bits(words.data(), sizeof words);
  }

  void Merge(const Ledger& other) {
    count += other.count;
    digest += other.digest;
  }

  friend bool operator==(const Ledger&, const Ledger&) = default;
};

using Ledgers = std::map<std::uint64_t, Ledger>;  // By group. One that is missing has no values.

// Describes a difference. Empty if there is none.
inline std::string Compare(Ledgers acknowledged, Ledgers executed) {
  for (const auto& entry : acknowledged) executed.try_emplace(entry.first);
  for (const auto& [group, found] : executed) {
    const Ledger& expected = acknowledged[group];
    if (found == expected) continue;
    return "group " + std::to_string(group) + " acknowledged " + std::to_string(expected.count) +
           " values and executed " +
           (found.count == expected.count ? "others, or in another order"
                                          : std::to_string(found.count));
  }
  return "";
}

}  // namespace bench
